/* goroutines.h: Go's goroutines that are on no thread, each with the registers to unwind it from.
 *
 * It needs no symbols: the runtime's list, and the few fields that it reads, are known by values
 * that must agree. Targets are 64-bit. */
#pragma once

#include "tool/target/managed/managed.h"

enum { GOROUTINE_LIMIT = 10000 };

struct goroutine {
    struct thread_state state; // with the goroutine's number as its id
    bool is_runnable;          // or else it is parked
    uint64_t stack_end;
};

struct goroutine_list {
    VECTOR(struct goroutine) parked;
    size_t left_out; // past the limit
    bool is_known;
};

// False if the process has no Go runtime.
bool goroutines_read(struct space *space, struct goroutine_list *out);

managed_frame_reader go_read_frames;
