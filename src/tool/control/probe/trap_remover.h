/* trap_remover.h: takes our breakpoints out of the command's processes if we are killed.
 *
 * They run on without us, and a trap that no tracer answers would kill them. The remover is a child
 * of ours that holds each one's memory open and waits for us to end. A zeroed one is not started.
 */
#pragma once

#include "tool/control/probe/breakpoints.h"

struct trap_remover {
    int pid, socket;
    uint64_t latest_table; // whose memory it was last given
};

// False if the remover cannot be told, and the breakpoint is then not safe to plant.
bool trap_remover_add(struct trap_remover *trap_remover, const struct breakpoints *table,
                      const struct code_patch *patch);

// For those that a child has inherited.
void trap_remover_add_all(struct trap_remover *trap_remover, const struct breakpoints *table);

// Lets it finish, once no breakpoint is left. trap_remover_end then has less to wait for.
void trap_remover_dismiss(const struct trap_remover *trap_remover);

void trap_remover_end(struct trap_remover *trap_remover);
