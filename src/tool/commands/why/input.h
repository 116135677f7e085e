/* input.h: gives each run of a command the same standard input.
 *
 * A file is wound back. A pipe is passed on by a thread, which keeps what has come so far. A
 * terminal is withheld, since a command in a process group of its own could not read it.
 *
 * Memory: what is kept lasts as long as the process. A zeroed struct is ready. */
#pragma once

#include "engine/base/macros.h"

#include <pthread.h>
#include <sys/types.h>

struct kept_input {
    bool has_begun;
    off_t start;
    char *bytes;
    size_t size;
    bool has_overflowed; // so no other run can have the same

    int read_end, write_end;
    pthread_t feeder;
    bool is_feeding;
};

// The descriptor for the next run, or -1 for our own.
int kept_input_begin_run(struct kept_input *input);
void kept_input_end_run(struct kept_input *input);
void kept_input_free(struct kept_input *input);
