/* debuginfod.h: files by build ID, from the servers in $DEBUGINFOD_URLS.
 *
 * Without that variable nothing is loaded and nothing is sent. A login script may have set it
 * unknown to the user, so every request that leaves the machine's cache is announced.
 *
 * Threads: safe; they take turns. */
#pragma once

#include "engine/base/arena.h"
#include "engine/base/cursor.h"

enum wanted_file { WANTED_DEBUG_INFO, WANTED_EXECUTABLE };

// The path of the file in libdebuginfod's cache, or NULL. `module_path` is for messages.
const char *debuginfod_fetch(struct arena *arena, enum wanted_file wanted, struct bytes build_id,
                             const char *module_path);
