/* state.h: what the parts of the guard heap share: its state, its locks, its spans and records.
 *
 * Nothing here calls malloc. Memory is never unmapped, so an address keeps its meaning. */
#pragma once

#include "guard/layout.h"

#define EXPORTED __attribute__((visibility("default")))
#define HIDDEN_SYMBOL __attribute__((visibility("hidden")))
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define LIKELY(condition) __builtin_expect(!!(condition), true)

enum { GRANULE = 1 << GUARD_GRANULE_BITS, MALLOC_ALIGNMENT = 16 };

// A call of the program's into the heap.
struct entry_call {
    uintptr_t caller; // its return address
    enum guard_entry entry;
};

extern HIDDEN_SYMBOL struct guard_heap heap;
extern HIDDEN_SYMBOL struct guard_span **heap_map[1 << GUARD_MAP_BITS];
extern HIDDEN_SYMBOL uintptr_t heap_callers[1 << GUARD_CALLER_BITS];

// In the order in which they may be taken.
enum heap_lock { LOCK_SLOTS, LOCK_CELLS, LOCK_SPACE, LOCK_COUNT };
void heap_lock(enum heap_lock lock);
void heap_unlock(enum heap_lock lock);

// Whether this is a signal handler on top of the heap's own code, which must not wait for a lock.
// glibc takes none in a program with one thread, so many such programs get away with it.
bool heap_is_interrupted(void);

// Between the two, the thread may still allocate, as other handlers of fork do. They may nest.
void heap_lock_all(void);
void heap_unlock_all(void);

// The calling thread's ID. A forked child must forget its parent's.
int heap_thread(void);
void heap_forget_thread(void);

// Zeroed memory that lasts, or NULL.
void *heap_new_record(size_t size);

// Maps whole granules. 0 if the kernel refuses.
uintptr_t heap_map_granules(size_t size, int protection);

// Enters a copy of `span` in the map for the granules at `base`. NULL when out of memory.
struct guard_span *heap_add_span(const struct guard_span *span, uintptr_t base, size_t size);

ALWAYS_INLINE struct guard_span *heap_span_at(uintptr_t address)
{
    uint64_t root = guard_map_root_index(address);
    struct guard_span **leaf = root < COUNT(heap_map) ? heap_map[root] : NULL;
    return leaf ? leaf[guard_map_leaf_index(address)] : NULL;
}

// Size classes for counts from 1: each count up to 2 << bits has its own, and then each doubling
// has 1 << bits of them.
ALWAYS_INLINE unsigned size_class_of(uint64_t count, unsigned bits)
{
    if (count <= 2U << bits)
        return (unsigned)count - 1;
    unsigned shift = 63 - (unsigned)__builtin_clzl(count - 1) - bits;
    return (shift << bits) + (unsigned)((count - 1) >> shift);
}

ALWAYS_INLINE uint64_t size_class_limit(unsigned size_class, unsigned bits)
{
    unsigned shift = size_class < 2U << bits ? 0 : (size_class >> bits) - 1;
    return (uint64_t)(size_class - (shift << bits) + 1) << shift % 64;
}
