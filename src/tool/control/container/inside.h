/* inside.h: the inquest that is a container's entry point.
 *
 * It supervises the command that the container would have run, answers the inquest outside, and
 * stands in for the command as process 1. Where it may not trace, it only waits for the command. */
#pragma once

#include "tool/control/container/exchange.h"
#include "tool/control/origin/inquiry.h"

struct inside {
    struct container_order order;
    struct inquiry inquiry;
    struct supervise_options options; // the caller may add hooks, and change the environment
    const struct shape *more_shape;   // of the hooks' context, to add to the last event

    struct arena *arena;
    struct supervise_delegate delegate;
    const char *emulated; // the image's architecture, if it is not the machine's
    bool is_try, has_order, saw_lock;
    int request, answer;
    timeline crashes;
};

// Takes the words after ROLE_INSIDE. False if they are not those that a client gives.
bool inside_open(struct inside *inside, struct arena *arena, int argc, char **argv);

// Returns the container's exit status.
int inside_run(struct inside *inside);
