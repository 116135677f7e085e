/* shortcut.h: the step from one address to its caller, in one word, and a cache of such words.
 *
 * A shortcut recovers only pc, sp and the frame pointer, which is all that most steps need. The
 * cache is shared by all threads and takes no lock: a slot carries a checksum of its key and its
 * word, so one that is half written is merely a miss.
 *
 * Signals: safe. */
#pragma once

#include "engine/dwarf/cfi.h"
#include "engine/unwind/frame.h"

enum shortcut_kind {
    SHORTCUT_NONE,
    SHORTCUT_FROM_SP, // these two say what the CFA counts from
    SHORTCUT_FROM_FP,
    SHORTCUT_END,
    SHORTCUT_SIGNAL, // the kernel's frame; cfa_offset is that of its saved context
};

union shortcut {
    struct {
        uint32_t kind : 4, cfa_offset : 28;
        int16_t pc_at, fp_at; // from the CFA; fp_at is 0 if the frame pointer is left alone
    };
    uint64_t word;
};

// Each gives SHORTCUT_NONE for a step that one word cannot hold.
union shortcut shortcut_from_row(const struct cfi_row *row);
// From a step that the engine's walker has made on this thread's stack.
union shortcut shortcut_from_step(const struct frame *frame, const struct frame *caller);

enum { SHORTCUT_BUCKET_BITS = 13, SHORTCUT_WAYS = 2 };

struct shortcut_slot {
    uint64_t checksum, word;
};

extern struct shortcut_slot shortcut_cache[1 << SHORTCUT_BUCKET_BITS][SHORTCUT_WAYS]
    __attribute__((visibility("hidden")));

static inline struct shortcut_slot *shortcut_bucket(uint64_t key)
{
    return shortcut_cache[(key ^ key >> SHORTCUT_BUCKET_BITS) % COUNT(shortcut_cache)];
}

static inline uint64_t shortcut_checksum(uint64_t key, uint64_t word)
{
    return key + word * UINT64_C(0x9e3779b97f4a7c15);
}

static inline union shortcut shortcut_recall(uint64_t key)
{
    const struct shortcut_slot *slots = shortcut_bucket(key);
    for (int i = 0; i < SHORTCUT_WAYS; i++) {
        uint64_t word = __atomic_load_n(&slots[i].word, __ATOMIC_RELAXED);
        uint64_t checksum = __atomic_load_n(&slots[i].checksum, __ATOMIC_RELAXED);
        if (__builtin_expect(checksum == shortcut_checksum(key, word), true))
            return (union shortcut){.word = word};
    }
    return (union shortcut){0};
}

void shortcut_remember(uint64_t key, union shortcut shortcut);
