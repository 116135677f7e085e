/* probe.h: the loops in which -fstack-clash-protection lowers the stack pointer page by page. */
#pragma once

#include "engine/unwind/stack.h"

// The stack pointer that a frame was heading for, if it stopped in such a loop; or else its own.
// Only x86's loops are known.
uint64_t probe_final_sp(struct space *space, const struct frame *frame);
