/* leftovers.h: takes the traps out of a forked child whose memory is closed to us.
 *
 * Only one who may trace all can open the memory of an undumpable process. Its parent's was opened
 * in time and holds the same code, and the child's registers can still be set. So the child is made
 * to run a store instruction from that code, between two calls of mprotect. */
#pragma once

#include "tool/control/probe/breakpoints.h"

// What a child of this address space must undo; NULL if nothing.
struct leftovers *leftovers_find(struct arena *arena, const struct breakpoints *parent,
                                 bool counts_lifted);

// At the child's first stop. At any other, or with NULL, it does nothing.
void leftovers_remove(struct breakpoints *table, int tid);
