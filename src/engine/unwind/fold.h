/* fold.h: finds recursion of any period in a stack's addresses.
 *
 * Signals: safe. */
#pragma once

#include "engine/base/vector.h"

// Fewer frames or turns than this are worth more in full, each with its own arguments.
enum { LEAST_FOLDED_FRAMES = 16, LEAST_TURNS = 3 };

// Items [start, start + length * count) are `count` turns of the first `length`.
struct cycle {
    size_t start, length, count;
};
typedef VECTOR(struct cycle) cycles;

// Appends cycles that do not overlap, in order. Takes time and arena in proportion to `count`.
bool fold_find_cycles(struct arena *arena, const uint64_t *items, size_t count, cycles *out);
