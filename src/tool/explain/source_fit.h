/* source_fit.h: whether a file is the source that a frame was compiled from.
 *
 * A program can claim any path for its source. What it cannot do is know a file that it was not
 * built from, so the file is held to what the program says of it. */
#pragma once

#include "engine/module/place.h"
#include "tool/explain/source_file.h"

// The line at which the file defines the frame's function, if the frame's line lies in that; else
// 0. With `call`, which may be NULL, the definition must be at the very line that its DWARF gives.
unsigned source_defines(struct arena *scratch, struct source_file *file,
                        const struct report_frame *frame, const struct source_call *call);

// Whether the file has any of the frame's names, or the frame none that it would have.
bool source_mentions(struct arena *scratch, struct source_file *file,
                     const struct report_frame *frame);
