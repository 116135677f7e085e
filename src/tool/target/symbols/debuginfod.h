/* debuginfod.h: files by build ID, from the servers in $DEBUGINFOD_URLS.
 *
 * Without that variable nothing is loaded and nothing is sent. A login script may have set it
 * unknown to the user, so every request that leaves the machine's cache is announced. The
 * public servers hold only what distributions built, so they are told of nothing else.
 *
 * Threads: safe; they take turns. */
#pragma once

#include "engine/base/arena.h"
#include "engine/base/cursor.h"

// Those of `urls` that may be told of the module, which may be none. `module_path` may be NULL.
const char *debuginfod_servers_for(struct arena *arena, const char *urls, const char *module_path);

// The path in libdebuginfod's cache of the debug info, or else of the file itself; or NULL.
const char *debuginfod_fetch(struct arena *arena, bool debug_info, struct bytes build_id,
                             const char *module_path);
