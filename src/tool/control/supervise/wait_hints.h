/* wait_hints.h: finds the next task that has stopped or died, among thousands.
 *
 * To answer waitpid(-1) the kernel looks at every task that we trace, so starting N threads would
 * cost N squared. Among many, the likeliest tasks are asked by their ids instead, and all are asked
 * only every so often. A zeroed struct is ready for use. */
#pragma once

#include "tool/control/supervise/tree.h"

enum wait_hint { HINT_SIGNALLED, HINT_PARENT, HINT_CHILD, HINT_COUNT };

struct wait_hints {
    int likely[HINT_COUNT]; // ids, or 0
    double next_search;     // 0 if there are few tasks
    bool owes_search;
};

// As waitpid(-1) with WNOHANG, but it may put off an event for as long as wait_hints_delay says.
int wait_hints_next_event(struct wait_hints *hints, const struct tree *tree, int *status);

// In seconds; INFINITY if nothing was put off.
double wait_hints_delay(const struct wait_hints *hints);
