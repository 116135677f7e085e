/* census.h: what fills glibc's heap: its live blocks, by size and by C++ class.
 *
 * Memory: all from one arena. It reads at most 2 GiB of the heap, and says if it stopped short. */
#pragma once

#include "engine/base/sorted.h"
#include "tool/target/heap/damage.h"

struct block_group {
    uint64_t bytes, count;
    uint64_t least_size, greatest_size; // that may be used
    uint64_t vtable;                    // that each begins with; or 0
    uint64_t first, last;               // two of the blocks
};

struct heap_census {
    VECTOR(struct block_group) groups; // the most bytes first
    uint64_t used_bytes, block_count, free_bytes;
    uint64_t unread_bytes; // of the arenas: not saved, damaged, or past the limit
};

struct vtable_test {
    // It is asked once about each address in a module that a block begins with.
    bool (*is_vtable)(void *context, uint64_t address);
    void *context;
    const range_table *modules; // sealed
};

// False if the process does not use glibc's malloc.
bool heap_take_census(struct arena *arena, const struct heap_question *question,
                      struct vtable_test test, struct heap_census *out);
