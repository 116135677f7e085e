/* generated.h: the code that this process has registered, as a capture needs it.
 *
 * Signals: safe. */
#pragma once

#include "engine/unwind/walk.h"
#include "library/unwind_cache.h"

// Steps from a frame in registered code, reading its rules in place. STOP_NO_RULES for other code.
enum stop_reason generated_step(struct memory *memory, struct frame *frame, struct frame *caller,
                                union packed_rule *rule);
