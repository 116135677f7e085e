/* tail_calls.h: finds a function of the user's that left the stack by jumping into a library. */
#pragma once

#include "tool/control/origin/scenery.h"

// The jump by which the user's code came to be at `step`, if its frame is gone there; else NULL.
struct replay_step *tail_call_behind(struct scenery *scenery, struct replay_step *step);
