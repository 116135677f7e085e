/* alike.h: an observer that makes one run of a command like the next.
 *
 * The layout is not randomised. AT_RANDOM, and what getrandom gives as each task starts up, come
 * from a seed and the task's place in the tree. Later calls are not followed, as that is slow. */
#pragma once

#include "tool/control/supervise/observer.h"

struct alike {
    struct observer observer;
    uint64_t seed;
};

struct observer *alike_begin(struct alike *alike, uint64_t seed);
