/* oom.h: notices that the kernel has killed a process for lack of memory.
 *
 * The count is the whole machine's, and does not say which process it was. */
#pragma once

#include <stdbool.h>

struct oom_watch {
    unsigned long kills;
};

void oom_watch_start(struct oom_watch *watch);

// Whether it has happened since the start, or since this was last asked.
bool oom_watch_fired(struct oom_watch *watch);
