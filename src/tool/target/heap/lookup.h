/* lookup.h: what lies at one address of glibc's heap, found without walking it.
 *
 * A block is called freed only if a free list holds it, and in use only if the headers around it
 * agree. Anything else is CHUNK_UNKNOWN.
 *
 * Memory: all from one arena. The work is bounded by `effort`, whatever the heap's size. */
#pragma once

#include "engine/base/sorted.h"
#include "tool/target/heap/damage.h"

struct chunk_map;

// How many chunks of the free lists may be read.
enum heap_effort { HEAP_GLANCE = 128, HEAP_SEARCH = 8192 };

struct heap_spot {
    struct heap_block block; // around the address; a freed one may be several, merged
    bool is_cached;          // in a tcache or a fastbin, so it still has its own size
    bool starts_block;       // a block starts at the very address, or did before a merge
};

// NULL if the process does not use glibc's malloc. It borrows the question.
struct chunk_map *heap_lookup_open(struct arena *arena, const struct heap_question *question,
                                   enum heap_effort effort);

// Whether the address is in one of the arenas, or was.
bool heap_contains(const struct chunk_map *s, uint64_t address);

struct heap_spot heap_lookup(struct chunk_map *s, uint64_t address);

// The freed blocks in which free() itself has written this word, as a link or a key. The one that
// was freed last comes first.
addresses heap_find_marked_with(struct chunk_map *s, uint64_t value);

// Whether it is the scrambled link that a block at this address would have on a free list.
bool heap_is_link(const struct chunk_map *s, uint64_t block, uint64_t value);

// Whether a block that is in use again still has the link that this freed one has.
bool heap_link_is_also_stale(struct chunk_map *s, uint64_t block);

// The length of the largest mapping of its own that a freed block has had, if it was of no more
// than the 32 MiB that malloc keeps track of; else 0.
uint64_t heap_largest_unmapped(struct chunk_map *s);

// Whether the blocks with mappings of their own have once taken over 32 MiB more than they do now.
bool heap_has_unmapped_huge(struct chunk_map *s);

// The parts of the heap in which to look for what a large freed block held, the likeliest first.
range_table heap_likely_remains(struct chunk_map *s);
