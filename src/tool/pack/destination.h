/* destination.h: a private file that gets its name only when it is whole.
 *
 * Until then an older file of that name is untouched, and on most file systems being killed leaves
 * nothing behind. A pipe or a device, and "-" for standard output, are written directly. */
#pragma once

#include "engine/base/arena.h"
#include "engine/base/error.h"

struct destination {
    int fd;
    const char *path;  // NULL if it is written directly
    const char *draft; // its name meanwhile
    bool has_name;
};

bool destination_open(struct arena *arena, const char *path, struct destination *out,
                      struct error *err);
bool destination_finish(struct destination *destination, struct error *err);
void destination_abandon(struct destination *destination);
