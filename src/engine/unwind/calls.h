/* calls.h: what the compiler's call-site records add to a stack.
 *
 * A record says what a call meant to reach. If the frame under it is another function, tail calls
 * came between, and their frames are put back when just one chain of them fits. A record also says
 * how to work out the arguments again, after their registers have been reused.
 *
 * Signals: safe. */
#pragma once

#include "engine/unwind/stack.h"

// Sets frame->entered_by_caller, inserts tail callers, and tells merged functions apart.
void calls_link_to_caller(struct space *space, struct stack_frame *frame);

// The expression, for the caller's frame, that gives a value which `frame` was entered with: that
// of a register, or if `parameter` exists, of that. Absent unless it is sure to be right.
struct attribute calls_entry_value(struct space *space, const struct stack_frame *frame,
                                   uint64_t register_number, struct die parameter);
