/* layout.h: the guard heap's records, as the library keeps them and the command reads them.
 *
 * Memory comes in spans, each cut into equal parts. A slot holds one guarded block and ends in a
 * guard page, and a span of slots starts with one too. A cell (cell.h) holds a block that has only
 * canaries. The records lie apart from the blocks, out of an overflow's reach.
 *
 * To the command every pointer here is an address in another process, and nothing can be trusted.
 * Any change to these structures that moves a field needs a new GUARD_VERSION. */
#pragma once

#include "engine/base/macros.h"

#define GUARD_LIBRARY "libinquest-guard.so"
#define GUARD_MAGIC UINT64_C(0x6472617567716e69) // "inqguard"

enum {
    GUARD_VERSION = 2,
    GUARD_HEAP_ALIGNMENT = 64, // of struct guard_heap, which lies in the library's data
    GUARD_CANARY = 0xca,
    GUARD_UNSET = 0xbe,  // fills a new block
    GUARD_UNLOADED = 1,  // the stamp, or the entry among the callers, of code that is gone
    GUARD_UNSTAMPED = 2, // the stamp of a library that has no build ID
    GUARD_STACK_DEPTH = 24,
    GUARD_GRANULE_BITS = 20, // spans are whole granules
    GUARD_MAP_BITS = 14,     // for each of the two levels of the map from granules to spans
    GUARD_CALLER_BITS = 14,
    GUARD_TALLY_ROWS = 1 << 18,
};

enum guard_mode { GUARD_BEFORE = 1, GUARD_EXACT = 2, GUARD_SAMPLE = 4, GUARD_MPROTECT = 8 };

// clang-format off
#define GUARD_ENTRIES(X)                                                                           \
    X(malloc) X(calloc) X(realloc) X(reallocarray) X(free)                                         \
    X(memalign) X(posix_memalign) X(aligned_alloc) X(valloc) X(pvalloc)
// clang-format on

enum guard_entry {
    ENTRY_UNKNOWN,
#define X(name) ENTRY_##name,
    GUARD_ENTRIES(X)
#undef X
};

// After the addresses comes a uint32_t for each, which tells its library from one that takes its
// place later: the start of its build ID plus its address, or 0 if that is not known.
struct guard_stack {
    struct guard_stack *next; // with the same hash
    uint32_t hash;
    uint16_t entry, depth;
    uintptr_t addresses[]; // return addresses, from the entry's caller outwards
};

enum guard_state { BLOCK_NONE, BLOCK_LIVE, BLOCK_FREED };

struct guard_block {
    uint64_t address, size;
    const struct guard_stack *allocated, *freed;
    int32_t allocating_thread, freeing_thread;
    uint8_t state;
    uint8_t growths;          // how often in a row realloc has added a little to it
    uint8_t changes;          // that the program has made to its pages
    struct guard_block *next; // in the queue of its size
};

struct guard_span {
    uint64_t first;             // the address of its first slot, or of its first cell's block
    uint64_t stride;            // from one to the next
    uint64_t used, capacity;    // in bytes from `first`
    struct guard_block *blocks; // one for each slot; NULL in a span of cells
    uint32_t size_class;
    uint32_t has_markers; // its guards are MADV_GUARD_INSTALL's rather than mprotect's
    struct guard_span *next;
};

enum guard_misuse {
    MISUSE_NONE,
    MISUSE_OVERFLOW,
    MISUSE_UNDERFLOW,
    MISUSE_WRITE_AFTER_FREE,
    MISUSE_DOUBLE_FREE,
    MISUSE_INVALID_FREE,
};

enum guard_moment { MOMENT_FREE, MOMENT_REUSE, MOMENT_EXIT, MOMENT_EXEC };

// A misuse that no guard page stopped.
struct guard_finding {
    uint32_t misuse, moment;
    uint64_t address;         // of the first damaged byte, or the pointer that was freed
    struct guard_block block; // BLOCK_NONE if there is none
    uint8_t is_cell, size_is_lost;
    uint16_t allocated_by, freed_by; // for a cell, in the stead of stacks: indexes of callers
};

enum guard_event {
    EVENT_STARTED = 1,
    EVENT_USED_MPROTECT = 2,
    EVENT_PASSED_BUDGET = 4,
    EVENT_PASSED_MAP_LIMIT = 8,
    EVENT_WAS_INTERRUPTED = 16, // by a signal handler that allocated
    EVENT_SAW_BOEHM = 32,
    EVENT_PASSED_SHARE = 64, // of RLIMIT_AS or RLIMIT_DATA
    EVENT_MET_FILTER = 128,  // which forbids a call that guards need
    EVENT_LEFT_UNLOCKED = 256,
    EVENT_SAW_NAMESPACE = 512, // of dlmopen's, with a libc of its own
    EVENT_RAN_OUT = 1024,      // under a limit of which the guard had a share
};

// One process's counts. Those of the blocks without guards lag a little until it exits.
struct guard_tally {
    int32_t pid;
    uint32_t program; // the supervisor's number for what it runs, from 1
    uint32_t events;
    uint64_t guarded, unguarded;
};

// A file that the supervisor shares with every process, so that the counts outlast exec and kill.
struct guard_tallies {
    uint64_t magic;
    uint64_t taken; // may pass the number of rows
    struct guard_tally rows[GUARD_TALLY_ROWS];
};

struct guard_heap {
    uint64_t magic;
    uint32_t version, modes;
    uint64_t page_size, budget;
    struct guard_span ***map;
    struct guard_span *spans;
    uintptr_t *callers; // 1 << GUARD_CALLER_BITS return addresses; index 0 is none
    struct guard_tally tally;
    struct guard_finding finding; // why the library called abort
};

static inline uint64_t guard_map_root_index(uint64_t address)
{
    return address >> (GUARD_GRANULE_BITS + GUARD_MAP_BITS);
}

static inline uint64_t guard_map_leaf_index(uint64_t address)
{
    return (address >> GUARD_GRANULE_BITS) % (1 << GUARD_MAP_BITS);
}
