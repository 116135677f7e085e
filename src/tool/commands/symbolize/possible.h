/* possible.h: what may be frames, in lines whose layout is not known.
 *
 * These are only cheap guesses. A possible frame is named when base.h has placed it. */
#pragma once

#include "tool/commands/symbolize/frames.h"

enum { LINE_ADDRESS_LIMIT = 128 };

// All of a line's addresses if it is a list of them, or else the likeliest to be a frame's.
// Returns how many.
size_t possible_addresses(const char *plain_line, uint64_t out[LINE_ADDRESS_LIMIT]);

// False for what are more likely pointers to data, or one address over and over.
bool possible_frames_look_real(const struct log_frame *frames, size_t count);
