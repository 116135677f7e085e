/* crowd.h: finds the next task that has stopped or died, among thousands.
 *
 * To answer waitpid(-1) the kernel looks at every task that we trace, so starting N threads would
 * cost N squared. In a crowd, the likeliest tasks are asked by their ids instead, and all are asked
 * only every so often. A zeroed struct is ready for use. */
#pragma once

#include "tool/control/supervise/tree.h"

enum crowd_hint { HINT_SIGNALLED, HINT_PARENT, HINT_CHILD, HINT_COUNT };

struct crowd {
    int likely[HINT_COUNT]; // ids, or 0
    double next_search;     // 0 if there is no crowd
    bool owes_search;
};

// As waitpid(-1) with WNOHANG, but it may put off an event for as long as crowd_patience says.
int crowd_next_event(struct crowd *crowd, const struct tree *tree, int *status);

// In seconds; INFINITY if nothing was put off.
double crowd_patience(const struct crowd *crowd);
