/* spin.h: where a command that hangs is stuck, so that a reduction keeps that hang and no other.
 *
 * A busy thread is caught in another function each time. So the place is the innermost function
 * that is on the stack in all the runs that are known to hang. A zeroed struct has seen none. */
#pragma once

#include "engine/report/report.h"

struct spin {
    bool is_known;
    VECTOR(uint64_t) functions; // that were on every stack; the innermost is first
};

void spin_learn(struct arena *arena, struct spin *spin, const struct report *report);

// Whether some thread of a run that has timed out is in that place.
bool spin_matches(const struct spin *spin, const struct report *report);
