/* damage.h: what is wrong with glibc's heap in a dead process.
 *
 * The layout is worked out from the data, so it needs neither symbols nor a version. A `chunk` is
 * malloc's unit, which begins two words before the `block` that the program gets; the second of
 * those words is its size field. What cannot be read or was being changed is never called damaged.
 *
 * Memory: all from one arena. Time and memory are bounded whatever the target holds. */
#pragma once

#include "engine/unwind/snapshot.h"

typedef VECTOR(uint64_t) addresses;

bool addresses_within(const addresses *all, uint64_t start, uint64_t end);

struct heap_question {
    const struct snapshot *snapshot;
    struct memory *memory;         // for small reads; may cache the snapshot's
    uint64_t data_start, data_end; // the writable segment of the module that holds malloc
    bool has_safe_linking;         // for sure; if false, the data decides

    const char *message;    // glibc's, or NULL
    bool faulted;           // malloc's own code made a bad access
    uint64_t freed;         // what the failing free or realloc was given, or 0
    bool freed_is_variable; // it lies in a module or in a stack's frames
    addresses handled;      // what the failing call had in its registers
    addresses busy;         // the same for calls into libc that were running elsewhere
    bool interrupted;       // it was made by a signal handler that had interrupted another
};

enum chunk_state {
    CHUNK_UNKNOWN,
    CHUNK_IN_USE,
    CHUNK_FREED,
    CHUNK_TOP,
    CHUNK_TCACHE,
    CHUNK_TRIMMED, // malloc has given that part of the heap back to the system
};

struct heap_block {
    uint64_t address; // 0 for no block
    uint64_t size;    // that may be used, which is at least what was asked for; 0 if not known
    enum chunk_state state;
};

enum damage_kind {
    DAMAGE_FREED_TWICE,    // `pointer` was free already
    DAMAGE_FREED_UNMAPPED, // it looks like a block that had its own mapping, which is gone
    DAMAGE_FREED_INSIDE,   // it points into `block`
    DAMAGE_FREED_FOREIGN,  // it is not in the heap
    DAMAGE_OVERFLOW,       // `neighbour` ran over the size field of `block`
    DAMAGE_UNDERFLOW,      // the size field was written from above
    DAMAGE_SIZE,           // it was written from one side or the other
    DAMAGE_LISTED_TWICE,   // the free lists hold `block` twice
    DAMAGE_AFTER_FREE,     // what malloc keeps in the freed `block` was overwritten
    DAMAGE_LOST_LINK,      // the same, and malloc has reused the block, so it is at best a guess
};

struct heap_damage {
    enum damage_kind kind;
    struct heap_block block, neighbour;
    uint64_t pointer;
    uint64_t at, found;  // the overwritten word and what it holds; `at` is 0 if there is none
    uint64_t true_size;  // of the chunk whose size field was overwritten, or 0
    uint64_t damaged_to; // where the chunks make sense again, or 0
    const char *list;    // "tcache", "fastbin" or "bin"; or NULL
    bool looks_valid;    // the false size, or what lies before `pointer`, would pass for a true one
    bool uncertain;
    bool may_be_effect; // of other damage that was found
    bool met;           // the failing call was working on it
};

struct heap_findings {
    VECTOR(struct heap_damage) damage; // the likeliest cause of the crash first
    size_t arena_count, chunk_count;
    const struct message
        *incomplete; // the first reason that some of the heap went unchecked, or NULL
};

// With no arena found, the process does not use glibc's malloc, or the snapshot lacks its data.
struct heap_findings heap_examine(struct arena *arena, const struct heap_question *question);

// The message that glibc kept when it aborted, found without symbols. NULL if there is none.
const char *heap_find_message(struct arena *arena, const struct heap_question *question);
