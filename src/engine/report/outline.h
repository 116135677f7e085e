/* outline.h: which of a stack's frames a reader needs, and which are folded to a line.
 *
 * A run of frames of the standard library, the runtime or an interpreter is folded. What stays is
 * the user's code and other libraries', the frame that faulted, and the call that the innermost of
 * those made. A stack that has nothing else is not folded.
 *
 * Signals: safe. */
#pragma once

#include "engine/report/report.h"

// The frames [start, end). They lie wholly inside a cycle or wholly outside.
struct fold {
    size_t start, end;
};

struct stack_outline {
    struct arena *arena;
    const struct report_process *process;
    const struct report_thread *thread;
    const struct fold **fold_of; // by frame; NULL, as is each, if nothing is folded
};

// Of the frames [first, end). With no memory for it, nothing is folded.
struct stack_outline outline_of(struct arena *arena, const struct report_process *process,
                                const struct report_thread *thread, size_t first, size_t end);

// NULL for a frame that is shown.
static inline const struct fold *outline_fold_at(const struct stack_outline *outline, size_t index)
{
    return outline->fold_of && index < outline->thread->frames.count ? outline->fold_of[index]
                                                                     : NULL;
}

// "4 frames of std::function".
const char *outline_fold_text(const struct stack_outline *outline, struct fold fold);

// Whether the frame is the one at which the crashed thread faulted, rather than gave up.
bool outline_is_fault(const struct report_process *process, const struct report_thread *thread,
                      size_t index);
