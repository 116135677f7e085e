/* walk.h: from a thread's registers to each of its frames in turn.
 *
 * A step uses the best means that there is: the kernel's signal frame, a code source, call-frame
 * information, Go's table, and then the fallbacks of guess.h. What it works out for an address is
 * kept, so a deep recursion costs a few loads a frame.
 *
 * Signals: safe. */
#pragma once

#include "engine/unwind/frame.h"
#include "engine/unwind/space.h"

// A frame counts once against the limit, and more for each expression in its rules.
enum { FRAME_LIMIT = 10000000, FRAMES_PER_EXPRESSION = 4 };

struct walk {
    struct space *space;
    const struct thread_state *thread;
    enum stop_reason stop;
    struct frame frames[2]; // the one last returned, and its caller
    size_t count, switches;
    size_t effort, limit; // in frames; the limit may be lowered before the first step
};

void walk_start(struct walk *walk, struct space *space, const struct thread_state *thread);

// The next frame outward, valid until the next call. NULL when `stop` says why there is none.
const struct frame *walk_next(struct walk *walk);

// One step by rules that come from no module. It needs no space, and allocates nothing.
enum stop_reason walk_step_by_row(const struct arch *arch, struct memory *memory,
                                  const struct cfi_row *row, struct frame *frame,
                                  struct frame *caller);

// The trampoline that starts at an address, or NULL.
const struct signal_trampoline *signal_trampoline_at(struct space *space, uint64_t address);
