/* code.h: from a place in V8's bytecode or compiled code to the calls that are running there.
 *
 * Optimized code records a position and the inlined calls at each call that it makes. Baseline
 * code maps back to bytecode. */
#pragma once

#include "tool/target/managed/v8/heap.h"

struct v8_code {
    uint64_t object; // 0 if the address is in none, as a builtin's is
    uint64_t start;  // of its instructions
};

struct v8_code code_holding(const struct v8_heap *heap, uint64_t address);

// Adds the calls of a frame that runs the function `shared`, innermost first.
void code_add_calls(struct v8_heap *heap, struct v8_code code, uint64_t shared,
                    const struct frame *frame, source_frames *out);
