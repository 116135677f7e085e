/* watchpoints.h: the debug registers of one stopped x86 thread.
 *
 * A hit is a SIGTRAP just after the instruction. The kernel's own accesses are not seen. A new
 * thread or process has none. */
#pragma once

#include "engine/base/macros.h"

enum { WATCHPOINTS = 4 };

struct watchpoint {
    uint64_t address; // a multiple of the size
    uint8_t size;     // 1, 2, 4 or 8; 0 for none
    bool sees_reads;  // as well as writes
};

// The largest that begins at `address` and is no longer than `size`.
struct watchpoint watchpoint_within(uint64_t address, uint64_t size);

// False if the thread has no debug registers to give.
bool watchpoints_write(int tid, const struct watchpoint watchpoints[WATCHPOINTS]);

// At a SIGTRAP: one bit for each that was hit.
unsigned watchpoints_take_hits(int tid);
