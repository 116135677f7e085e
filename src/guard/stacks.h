/* stacks.h: remembers who called the heap.
 *
 * A guarded block gets a whole stack, of which one copy is kept. A cell has room only for the
 * index of one return address. */
#pragma once

#include "guard/state.h"

struct captured_stack {
    enum guard_entry entry;
    size_t depth;
    const uintptr_t *addresses;
    uintptr_t room[GUARD_STACK_DEPTH + 8]; // the heap's own frames come first
};

void stack_capture(struct entry_call call, struct captured_stack *out);

// Needs LOCK_SLOTS. NULL when out of memory.
const struct guard_stack *stack_keep(const struct captured_stack *stack);

// After dlclose, so that no call is laid on a library that takes the place of its own.
void stacks_forget_unloaded(void);

// What the kept stacks take, in bytes.
uint64_t stacks_size(void);

// Odd, so that it is never the index that means none.
ALWAYS_INLINE unsigned caller_hash(uintptr_t caller)
{
    return (unsigned)(caller * UINT64_C(0x9e3779b97f4a7c15) >> (64 - GUARD_CALLER_BITS)) | 1;
}

unsigned caller_index_slowly(uintptr_t caller);

// Its place in heap_callers, or 0 if there is no room.
ALWAYS_INLINE unsigned caller_index(uintptr_t caller)
{
    unsigned index = caller_hash(caller);
    return LIKELY(heap_callers[index] == caller) ? index : caller_index_slowly(caller);
}
