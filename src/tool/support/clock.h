/* clock.h: time for measuring and for deadlines. */
#pragma once

#include <time.h>

// Seconds from an arbitrary start, never stepping back.
static inline double monotonic_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}
