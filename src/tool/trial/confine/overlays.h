/* overlays.h: makes read-only folders seem writable, by overlays that are kept in memory.
 *
 * An overlay also cuts off the sockets and named pipes beneath it, and so the servers that would
 * write on a caller's behalf. It cannot span mounts, so a folder with mounts below it gets one for
 * each of its own folders. Whatever the kernel will not overlay just stays read-only. */
#pragma once

#include "engine/base/vector.h"

struct overlays {
    struct arena *arena;
    int store;              // an empty tmpfs, for what is written
    text_list mount_points; // all that there are
    bool in_user_namespace;
    // Folders that are likely to be written to. In a user namespace the kernel cannot copy a folder
    // of another owner into an overlay, so the way to each of these is made beforehand.
    text_list likely;
    size_t count;
};

// Covers a folder and all below it. It changes the current folder, as does the next.
void overlays_cover(struct overlays *overlays, const char *path);

// Covers a folder, unless it has mounts below it, with the files of `layer` over its own. The layer
// is a descriptor, or -1. Returns where what is written goes, as a path in the store; or NULL.
const char *overlays_add(struct overlays *overlays, const char *path, int lower, int layer);
