/* unwind_cache.h: the step from one address to its caller, in one word, and a cache of such words.
 *
 * A packed rule recovers only pc, sp and the frame pointer, which is all that most steps need. The
 * cache is shared by all threads and takes no lock: a slot carries a checksum of its key and its
 * word, so one that is half written is merely a miss.
 *
 * Signals: safe. */
#pragma once

#include "engine/dwarf/cfi.h"
#include "engine/unwind/frame.h"

enum packed_rule_kind {
    PACKED_NONE,
    PACKED_FROM_SP, // these two say what the CFA counts from
    PACKED_FROM_FP,
    PACKED_END,
    PACKED_SIGNAL, // the kernel's frame; cfa_offset is that of its saved context
};

union packed_rule {
    struct {
        uint32_t kind : 4, cfa_offset : 28;
        int16_t pc_at, fp_at; // from the CFA; fp_at is 0 if the frame pointer is left alone
    };
    uint64_t word;
};

// Each gives PACKED_NONE for a step that one word cannot hold.
union packed_rule packed_rule_from_row(const struct cfi_row *row);
// From a step that the engine's walker has made on this thread's stack.
union packed_rule packed_rule_from_step(const struct frame *frame, const struct frame *caller);

enum { UNWIND_CACHE_BUCKET_BITS = 13, UNWIND_CACHE_WAYS = 2 };

struct unwind_cache_slot {
    uint64_t checksum, word;
};

extern struct unwind_cache_slot unwind_cache[1 << UNWIND_CACHE_BUCKET_BITS][UNWIND_CACHE_WAYS]
    __attribute__((visibility("hidden")));

static inline struct unwind_cache_slot *unwind_cache_bucket(uint64_t key)
{
    return unwind_cache[(key ^ key >> UNWIND_CACHE_BUCKET_BITS) % COUNT(unwind_cache)];
}

static inline uint64_t unwind_cache_checksum(uint64_t key, uint64_t word)
{
    return key + word * UINT64_C(0x9e3779b97f4a7c15);
}

static inline union packed_rule unwind_cache_get(uint64_t key)
{
    const struct unwind_cache_slot *slots = unwind_cache_bucket(key);
    for (int i = 0; i < UNWIND_CACHE_WAYS; i++) {
        uint64_t word = __atomic_load_n(&slots[i].word, __ATOMIC_RELAXED);
        uint64_t checksum = __atomic_load_n(&slots[i].checksum, __ATOMIC_RELAXED);
        if (__builtin_expect(checksum == unwind_cache_checksum(key, word), true))
            return (union packed_rule){.word = word};
    }
    return (union packed_rule){0};
}

void unwind_cache_put(uint64_t key, union packed_rule rule);
