/* stack.h: a thread's frames, folded, each with its place in the source.
 *
 * The first walk keeps only addresses, in which recursion is found. The second keeps registers
 * for just the frames that will be shown, so a million frames cost 12 bytes each.
 *
 * Memory: from the space's arena. Signals: safe. */
#pragma once

#include "engine/unwind/fold.h"
#include "engine/unwind/walk.h"

// Of a stack that does not fold, the frames between these are only counted.
enum { INNER_FRAME_LIMIT = 8000, OUTER_FRAME_LIMIT = 2000 };

struct stack_frame {
    struct frame frame;
    const struct thread_state *thread; // or NULL
    const struct place *place;         // NULL outside every module
    struct stack_frame *caller;        // the true one, even where that is folded away; or NULL
    source_frames named;               // by its code source, in the stead of `place`
    source_frames interpreted;         // the calls that it is running
    bool entered_by_caller;            // a call site proves that no tail call came between
};

struct stack {
    const struct thread_state *thread;
    VECTOR(struct stack_frame *) frames; // innermost first, with one turn of each cycle
    cycles cycles;                       // as indexes into `frames`
    size_t omitted_at, omitted_count;
    size_t depth; // before folding
    enum stop_reason stop;
};

// Threads can share one endless stack, so once a process's threads have together used FRAME_LIMIT,
// each of the rest gets only this many frames.
enum { LATE_FRAME_LIMIT = 2000 };

// Adds to `effort`, which is the whole process's. False when out of memory.
bool stack_unwind(struct space *space, const struct thread_state *thread, size_t *effort,
                  struct stack *out);

// Walks again to one frame, which may be one that was folded away. NULL if there is none.
const struct stack_frame *stack_frame_at_depth(struct space *space,
                                               const struct thread_state *thread, size_t depth);

// The name of the frame's own function, not of one inlined into it. NULL if it has none.
const char *stack_frame_function(const struct stack_frame *frame);
