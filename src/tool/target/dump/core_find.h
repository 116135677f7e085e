/* core_find.h: the core that `inquest core` means when it is given none.
 *
 * It is the newest that can be read, in the current folder, where kernel.core_pattern points, or in
 * the store of `inquest catch`, systemd or apport. Files are judged by their contents, so core.c is
 * never taken. */
#pragma once

#include "engine/base/arena.h"
#include "engine/base/error.h"

#define CATCH_STORE "/var/lib/inquest"
#define CATCH_STORE_OPTION "--report-dir="

// The store, if the pattern hands cores to `inquest catch`; otherwise NULL.
const char *core_pattern_store(struct arena *arena, const char *core_pattern);

struct found_core {
    const char *path;
    const char *place;      // "in this folder", "in systemd's store" and so on
    int64_t time;           // when it was written
    const char *unreadable; // a newer one that this user may not read, or NULL
};

// `root` holds the machine's files, or is NULL for this one's. Where there is no core, the error
// says why the machine keeps none, and how to change that.
bool core_find(struct arena *arena, const char *root, struct found_core *out, struct error *err);
