/* guard_library.h: finds the guard heap's library, and a name for it that LD_PRELOAD can hold.
 *
 * It lies beside the command in a build folder, and under the library folder once installed. */
#pragma once

#include "engine/base/arena.h"
#include "engine/base/error.h"

#include <sys/stat.h>

struct guard_library {
    const char *path;
    const char *preload_name; // a path with a space or a colon goes by our descriptor for it
    int fd;
    struct stat file;
};

bool guard_library_open(struct arena *arena, struct guard_library *out, struct error *err);
void guard_library_close(struct guard_library *library);

// Whether the loader of a process that has just exec'd will be able to open it.
bool guard_library_is_within_reach(const struct guard_library *library, int pid);
