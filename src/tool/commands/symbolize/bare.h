/* bare.h: places the frames whose lines do not say where in a file they are.
 *
 * It goes by where earlier frames put each file, then by base.h, then by the printer's labels. */
#pragma once

#include "tool/commands/symbolize/frames.h"

void bare_place(struct trace *trace);

// Why a frame with an address and no file's name was not placed. Tells the user the remedy, once.
enum frame_outcome bare_outcome(const struct trace *trace, const struct log_frame *frame,
                                bool others_have_files);
