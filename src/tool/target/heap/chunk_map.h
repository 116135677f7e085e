/* chunk_map.h: the map of a heap that the steps of heap_examine draw and share.
 *
 * In order: find the arenas and their regions, walk each region from chunk to chunk, follow the
 * free lists, then judge each place where the walk met a bad size and the pointer that was being
 * freed.
 */
#pragma once

#include "engine/base/sorted.h"
#include "tool/target/heap/damage.h"

enum {
    PREV_IN_USE = 1,
    IS_MMAPPED = 2,
    NON_MAIN_ARENA = 4,
    SIZE_FLAGS = 7,
    BIN_COUNT = 127,
    MAX_DAMAGE = 64,
    MAX_LISTED_CACHED = 8192,
    LEAST_LARGE_SIZE = 1024,
    LINK_SPAN = 256,
    WINDOW_SIZE = 32 << 10,
};

struct malloc_arena {
    uint64_t address, top, bins;
    bool is_main, is_locked;
    bool is_unsettled; // a thread may have been halfway through changing it
};

enum mark {
    MARK_START,      // the walk came here
    MARK_BINNED,     // the next chunk calls it free
    MARK_CACHED,     // in a tcache or a fastbin
    MARK_LINKED,     // a bin or a chunk in one links here
    MARK_REFERENCED, // some word of the process points at its block
    MARK_COUNT,
};

// Those of `kept_links` that are of the chunks at LINK_SPAN places in a row.
struct link_span {
    uint32_t first : 24, count : 8;
};

// A run of chunks, which ends with the arena's top chunk or with fenceposts.
struct heap_region {
    uint64_t start, end;
    uint64_t former_end; // before malloc gave memory back to the system; or 0
    struct malloc_arena *arena;
    uint64_t *marks[MARK_COUNT]; // a bit for each address that a chunk could have
    struct link_span *link_spans;
};

// A chunk that the next one calls free.
struct binned_chunk {
    uint64_t links[2];
    uint64_t address : 63;
    bool has_size_links : 1; // it is large, and the next two words are not both 0
};

// The first word of a small chunk, where that is a scrambled link. A fastbin leads all over the
// heap, so the walk keeps these, to spare it a read of a page at each step.
struct kept_link {
    uint64_t word : 48, chunk_size : 8;
    uint64_t place : 8; // within its span
};

// Where a walk met a size field that cannot be right.
struct bad_size_field {
    uint64_t chunk, resumed_at;
    bool only_flag; // its size would do, but it wrongly calls the chunk before it free
};

struct missized {
    uint64_t address, true_size;
};

struct chunk_map {
    struct arena *arena;
    const struct heap_question *question;
    struct heap_findings findings;

    uint64_t word, word_mask, alignment, least_size;
    uint64_t fastbins_offset, fastbin_count;
    VECTOR(struct malloc_arena *) arenas;
    VECTOR(struct heap_region) regions; // sorted
    bool lacks_regions;

    VECTOR(struct binned_chunk) binned;
    VECTOR(struct kept_link) kept_links;
    VECTOR(struct bad_size_field) bad_sizes;
    addresses tcache_candidates, tcaches; // chunks
    addresses cached;                     // the first chunks that were found on their lists
    addresses skipped_free;               // on a free list, yet passed over by the walk
    addresses binned_in_use;              // in a bin, yet the next chunk does not call it free
    VECTOR(struct missized) missized;     // on the list for another size
    range_table gaps;                     // that the walk skipped; never sealed
    bool has_references;
    uint64_t steps_left;
    uint64_t tcache_key; // which free() writes after the link

    // What a lookup has found so far, without a walk.
    uint64_t effort;
    bool has_caches, has_large_chunks;
    range_table large_chunks; // that are free; never sealed

    uint64_t window_start, window_size;
    uint8_t window[WINDOW_SIZE + sizeof(uint64_t)]; // a short word is read as a long one
};

struct chunk_map *chunks_new(struct arena *arena, const struct heap_question *question);

// The steps.
void chunks_find_arenas(struct chunk_map *s);
void chunks_walk(struct chunk_map *s);
void chunks_mark_bins(struct chunk_map *s);
void chunks_follow_caches(struct chunk_map *s);
void chunks_judge_sizes(struct chunk_map *s);
void chunks_check_bins(struct chunk_map *s);
void chunks_judge_freed(struct chunk_map *s);

// Reads a word anywhere. 0 if it is not there.
uint64_t chunks_peek(const struct chunk_map *s, uint64_t address);
bool chunks_can_read(const struct chunk_map *s, uint64_t address);

bool chunks_fill_window(struct chunk_map *s, uint64_t address);

// False if the window does not have the word.
static inline bool chunks_read_window(const struct chunk_map *s, uint64_t address, uint64_t *out)
{
    uint64_t offset = address - s->window_start;
    if (offset >= s->window_size || s->window_size - offset < s->word)
        return false;
    memcpy(out, s->window + offset, sizeof *out);
    *out &= s->word_mask;
    return true;
}

// Reads a word on the way up through memory.
static inline bool chunks_scan(struct chunk_map *s, uint64_t address, uint64_t *out)
{
    return chunks_read_window(s, address, out) ||
           (chunks_fill_window(s, address) && chunks_read_window(s, address, out));
}

// From glibc 2.32 on, a link of a tcache or a fastbin is kept so. It is its own inverse.
static inline uint64_t scramble(uint64_t link, uint64_t kept_at)
{
    return link ^ kept_at >> 12;
}

static inline uint64_t block_of(const struct chunk_map *s, uint64_t chunk)
{
    return chunk + 2 * s->word;
}

static inline uint64_t chunk_of(const struct chunk_map *s, uint64_t block)
{
    return block - 2 * s->word;
}

static inline uint64_t size_field(const struct chunk_map *s, uint64_t chunk)
{
    return chunks_peek(s, chunk + s->word);
}

static inline uint64_t size_in(uint64_t field)
{
    return field & ~(uint64_t)SIZE_FLAGS;
}

static inline bool is_chunk_aligned(const struct chunk_map *s, uint64_t chunk)
{
    return (block_of(s, chunk) & (s->alignment - 1)) == 0;
}

static inline bool region_has_top(const struct heap_region *region)
{
    return region->arena->top >= region->start && region->arena->top < region->end;
}

// Whether a chunk there, other than the top, could have that size field.
static inline bool size_fits(const struct chunk_map *s, const struct heap_region *region,
                             uint64_t chunk, uint64_t field)
{
    uint64_t size = size_in(field);
    uint64_t limit = region_has_top(region) ? region->arena->top : region->end - 2 * s->word;
    return !(field & (IS_MMAPPED | (region->arena->is_main ? NON_MAIN_ARENA : 0))) &&
           size >= s->least_size && !(size & (s->alignment - 1)) && chunk < limit &&
           size <= limit - chunk;
}

static inline uint64_t mark_index(const struct chunk_map *s, const struct heap_region *region,
                                  uint64_t chunk)
{
    return (chunk - region->start) >> __builtin_ctzll(s->alignment);
}

// The chunk must be in the region, and aligned.
static inline void mark_set(const struct chunk_map *s, const struct heap_region *region,
                            enum mark mark, uint64_t chunk)
{
    uint64_t index = mark_index(s, region, chunk);
    region->marks[mark][index / 64] |= UINT64_C(1) << index % 64;
}

static inline bool mark_is_set(const struct chunk_map *s, const struct heap_region *region,
                               enum mark mark, uint64_t chunk)
{
    uint64_t index = mark_index(s, region, chunk);
    return region->marks[mark][index / 64] >> index % 64 & 1;
}

// False for any address that is no chunk's.
bool chunks_has_mark(const struct chunk_map *s, enum mark mark, uint64_t chunk);

static inline bool chunks_is_binned(const struct chunk_map *s, uint64_t chunk)
{
    return chunks_has_mark(s, MARK_BINNED, chunk);
}

// Each gives NULL or 0 if there is none.
static inline const struct heap_region *chunks_region_at(const struct chunk_map *s,
                                                         uint64_t address)
{
    const struct heap_region *all = s->regions.items;
    size_t count = count_keys_up_to(all, s->regions.count, sizeof *all, address);
    return count && address < all[count - 1].end ? &all[count - 1] : NULL;
}

static inline const struct heap_region *chunks_region_of(const struct chunk_map *s, uint64_t chunk)
{
    return is_chunk_aligned(s, chunk) ? chunks_region_at(s, chunk) : NULL;
}

uint64_t chunks_before(const struct chunk_map *s, uint64_t address); // strictly, as walked
const struct kept_link *chunks_kept_link(const struct chunk_map *s,
                                         const struct heap_region *region, uint64_t chunk);

// The length of the mapping that a chunk at the start of this page has to itself, or 0.
uint64_t chunks_mmapped_length(const struct chunk_map *s, uint64_t page);

// Whether a header that was once there has survived a merge.
bool chunks_was_a_chunk(const struct chunk_map *s, uint64_t chunk);

// Finds the tcaches by what the threads keep, in the stead of a walk.
void chunks_find_thread_caches(struct chunk_map *s);

bool chunks_is_in_gap(const struct chunk_map *s, uint64_t address);
bool chunks_is_referenced(struct chunk_map *s, uint64_t chunk);
// Whether sizes lead from here to the region's end, or far enough to rule out chance.
bool chunks_leads_on(struct chunk_map *s, const struct heap_region *region, uint64_t chunk);
bool chunks_may_be_tcache(const struct chunk_map *s, uint64_t size);

struct heap_block chunks_block(const struct chunk_map *s, uint64_t chunk);
void chunks_add_damage(struct chunk_map *s, struct heap_damage damage);
// Blames a chunk's size field, and works out from which side it was written.
void chunks_blame_size(struct chunk_map *s, uint64_t chunk, uint64_t true_size, bool uncertain);
bool chunks_size_is_blamed(const struct chunk_map *s, uint64_t chunk);
void chunks_note_gap(struct chunk_map *s, const struct message *why);
