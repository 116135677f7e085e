/* slow_capture.h: a capture by the engine's whole walker, for a stack with code that has no rules.
 *
 * What it finds out becomes packed rules, so the same stack is quick the next time.
 *
 * Signals: safe. */
#pragma once

#include "engine/arch/arch.h"

struct capture_output {
    uintptr_t *addresses;
    size_t capacity, skip;
    bool *is_interrupted; // optional, and zeroed; only a quick capture fills it in
};

// Leaves *stored alone when out of memory.
void capture_slowly(const struct registers *registers, struct capture_output out, size_t *stored);
