/* confinement.h: what a confined try may change: its own folder, and nothing else.
 *
 * It sees the machine's files, but what it writes to them is thrown away when it ends. It sees no
 * other process, and reaches no socket, named pipe or disk device. See sandbox.h for the means.
 *
 * A confinement is carried in words before the command, as `env` carries variables, so every back
 * end takes it to its workers, and one that did not know it could not run the command at all. */
#pragma once

#include "engine/base/vector.h"

struct confinement {
    // The try's folder is a copy of this one, and appears in its place. With `file`, it is a copy
    // of only that file of the folder, and just the file does.
    const char *original, *file;
    text_list writable; // real paths that are left as they are outside
    bool has_network;   // else it has a loopback of its own

    // Folders for cache_layer.h, or NULL: one to lay over the user's caches, and one to make from
    // what the try adds to them.
    const char *cache_layer, *new_cache_layer;
};

const char *const *confinement_wrap(struct arena *arena, const struct confinement *confinement,
                                    const char *const *command);

// The command within; or NULL if it is not confined.
const char *const *confinement_unwrap(struct arena *arena, const char *const *words,
                                      struct confinement *out);
