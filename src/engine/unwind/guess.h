/* guess.h: finds the caller of a frame that has no unwind rules.
 *
 * It reads the function's prologue, follows the frame pointer, or scans the stack. Each way must
 * arrive at an address that follows a call which could have led here; else the walk stops.
 *
 * Signals: safe. */
#pragma once

#include "engine/unwind/walk.h"

enum call_check { CALL_ABSENT, CALL_UNKNOWN, CALL_PRESENT }; // unknown: the code is unreadable

enum call_check call_before(struct space *space, uint64_t return_address, struct call *out);

// Each sets frame->cfa and fills in the caller.
enum stop_reason guess_caller(struct space *space, struct frame *frame, struct frame *caller);
bool guess_by_frame_pointer(struct space *space, struct frame *frame, struct frame *caller);
bool guess_by_prologue(struct space *space, uint64_t function_start, struct frame *frame,
                       struct frame *caller);

// Whether a frame whose pc points at no code got there by returning, rather than by a call.
bool frame_was_returned_to(struct space *space, const struct frame *frame);
