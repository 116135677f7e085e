/* spawn.h: starts a helper program, such as rpm, a linker or sbatch.
 *
 * The helper has no signal blocked, whatever a supervisor has done to ours. */
#pragma once

#include "engine/base/macros.h"

#include <sys/types.h>

enum { NO_STREAM = -1 };

struct spawn {
    const char *const *argv;
    int streams[3];                 // NO_STREAM gives /dev/null
    const char *program;            // NULL looks for argv[0] in the PATH
    const char *const *environment; // NULL for ours
    const char *folder;             // NULL for ours
    bool has_own_group;             // so that Ctrl-C does not reach it
};

// Returns 0 or an errno.
int spawn_start(const struct spawn *spawn, pid_t *pid);

// Waits for it, and returns whether it exited with 0.
bool spawn_wait(pid_t pid);
