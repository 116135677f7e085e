/* peek.h: reads this process's own memory without ever faulting.
 *
 * Signals: safe. These may change errno. */
#pragma once

#include "engine/base/memory.h"

// Whether a plain access would succeed just now. Each costs one cheap system call.
bool peek_is_readable(uint64_t address);
bool peek_is_writable(uint64_t address);

// Reads whatever a plain load could.
extern struct memory peek_memory;

// For a dying process. A filter that is not known may well kill for process_vm_readv.
void peek_beware_of_filter(void);

// Also reads pages that a collector has protected, and leaves them protected.
struct deep_memory {
    struct memory memory;
    bool may_unprotect; // for a moment, where /proc will not serve; only a dying process should
};

struct deep_memory peek_deeply(bool may_unprotect);

struct stack_bounds {
    uint64_t low, high;
};

// The part of this thread's own stack that is proved to be there. It takes in `sp` if that lies on
// it, rather than on a coroutine's or a handler's stack.
struct stack_bounds peek_known_stack(uint64_t sp);
