/* spawn.h: runs a helper program, such as rpm, a linker or sbatch.
 *
 * The helper has no signal blocked, whatever a supervisor has done to ours. */
#pragma once

#include "engine/base/arena.h"

#include <sys/types.h>

enum { NO_STREAM = -1 };

struct spawn {
    const char *const *argv;
    int streams[3];                 // NO_STREAM gives /dev/null
    const char *program;            // NULL looks for argv[0] in the PATH
    const char *const *environment; // NULL for ours
    const char *folder;             // NULL for ours
    bool has_own_group;             // so that Ctrl-C does not reach it
    bool ends_with_us;              // by SIGTERM; it takes only argv, streams and program
};

// Returns 0 or an errno.
int spawn_start(const struct spawn *spawn, pid_t *pid);

// Waits for it, and returns whether it exited with 0.
bool spawn_wait(pid_t pid);

// As fork, and gives each side its end of a socket that keeps messages apart.
pid_t fork_with_channel(int *channel);

struct capture_options {
    const char *input; // for its standard input, or NULL
    double seconds;    // after which it is killed, with its own group if it has one; 0 is for ever
    bool shows_output; // all that it prints goes to our standard error, and is not captured
    // Asked many times a second, with the start of its standard error. True kills it. May be NULL.
    bool (*should_stop)(void *context, const char *errors);
    void *context;
};

struct spawn_result {
    int start_error;       // the errno if it could not be started
    bool succeeded;        // it exited with 0
    bool was_stopped;      // by the time limit, should_stop, or more than 256 MiB of output
    char *output, *errors; // never NULL; of its standard error, the first 4 KiB
};

// Runs it to its end. `spawn.streams` is not used.
struct spawn_result spawn_capture(struct arena *arena, struct spawn spawn,
                                  struct capture_options capture);
