/* condition.h: the branch that decided on an abort, a throw or a trap. */
#pragma once

#include "tool/control/origin/slice.h"

// Starts the slice at its flags. `step` is the fatal call or trap. With `is_plain`, nothing is done
// between the test and that step, so the nearest branch is taken. False if there is none.
bool slice_take_condition(struct slice *slice, struct replay_step *step, bool is_plain);
