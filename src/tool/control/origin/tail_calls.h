/* tail_calls.h: finds a function that left the stack by jumping into another. */
#pragma once

#include "tool/control/origin/scenery.h"

// The jump by which the user's code came to be at `step`, if its frame is gone there; else NULL.
struct replay_step *tail_call_behind(struct scenery *scenery, struct replay_step *step);

// Whether an allocator jumps to the function at `pc`, which then returns the block for it.
bool tail_call_finishes_allocation(struct scenery *scenery, uint64_t pc);
