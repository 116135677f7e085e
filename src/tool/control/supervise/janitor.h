/* janitor.h: takes our breakpoints out of the command's processes if we are killed.
 *
 * They run on without us, and a trap that no tracer answers would kill them. The janitor is a child
 * of ours that holds each one's memory open and waits for us to end. A zeroed one is not started.
 */
#pragma once

#include "tool/control/supervise/breakpoints.h"

struct janitor {
    int pid, socket;
};

// False if the janitor cannot be told, and the breakpoints are then not safe to insert.
bool janitor_add(struct janitor *janitor, const struct breakpoints *breakpoints, int tid);

void janitor_end(struct janitor *janitor);
