/* backtrace.h: the frames of a stopped thread, at a fraction of a report's cost.
 *
 * It is for deciding whether to make a report, so it reads no DWARF and fetches nothing.
 *
 * Memory: backtrace_close gives it all back. It must not move. */
#pragma once

#include "engine/unwind/walk.h"
#include "tool/target/dump/live.h"
#include "tool/target/dump/live_thread.h"

struct backtrace {
    struct arena arena;
    struct live_process live;
    struct thread_state thread;
    struct vectors vectors;
    struct space *space; // NULL if the memory cannot be read
    struct walk walk;
};

void backtrace_open(struct backtrace *trace, const struct live_registers *registers,
                    size_t frame_limit);
void backtrace_close(struct backtrace *trace);

// The next frame outward, or NULL.
const struct frame *backtrace_next(struct backtrace *trace);

// Each gives NULL if it has none: the frame's mangled symbol, and its name in Go's own table.
const char *backtrace_symbol(struct backtrace *trace, const struct frame *frame);
const char *backtrace_go_function(struct backtrace *trace, const struct frame *frame);
