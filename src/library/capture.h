/* capture.h: a thread's return addresses, in a few nanoseconds each.
 *
 * Each frame takes the cheapest of three ways that works: a cached packed rule; the call-frame
 * information of the loaded object or the registered code, read in place; or, where there is none,
 * the engine's whole walker, whose steps then become packed rules.
 *
 * Signals: safe. */
#pragma once

#include "engine/arch/arch.h"

// Never turns to the engine's walker, so it opens no file and maps no memory.
// `is_interrupted` says of each address whether it is no return address.
size_t capture_lightly(const struct registers *registers, uintptr_t *addresses,
                       bool *is_interrupted, size_t capacity);

struct capture_output {
    uintptr_t *addresses;
    size_t capacity, skip;
    bool *is_interrupted; // optional, and zeroed; only a quick capture fills it in
};

// By the engine's walker. What that finds out becomes packed rules, so the same stack is quick the
// next time. Leaves *stored alone when out of memory.
void capture_slowly(const struct registers *registers, struct capture_output out, size_t *stored);
