/* trace.h: the frames of a run of log lines, placed in their files.
 *
 * What a trace shows about where a module was loaded serves the traces after it. */
#pragma once

#include "tool/commands/symbolize/frames.h"

// Takes in a line that is about modules rather than a frame.
void trace_learn(struct trace_context *context, const struct log_facts *facts);

// Places and names the frames that it can, and tells the user what it inferred or could not.
void trace_resolve(struct trace_context *context, struct arena *arena, struct log_frame *frames,
                   size_t count);
