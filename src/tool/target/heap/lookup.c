#include "tool/target/heap/lookup.h"

#include "tool/support/must.h"
#include "tool/target/heap/chunk_map.h"

enum {
    LARGEST_CACHED = 1040,
    FIRST_LARGE_BIN = 63,
    BYTES_BACK_PER_EFFORT = 32,
    MAX_BYTES_BACK = 16 << 10,
    MAX_LARGE_CHUNKS = 128,
    STEPS_PER_EFFORT = 16,
    LINK_SHIFT = 12,
    DEFAULT_MMAP_THRESHOLD = 128 << 10,
    LARGEST_MMAP_THRESHOLD = 32 << 20,
    SEARCHED_DATA = 1 << 20,
};

struct chunk_map *heap_lookup_open(struct arena *arena, const struct heap_question *question,
                                   enum heap_effort effort)
{
    struct chunk_map *s = chunks_new(arena, question);
    chunks_find_arenas(s);
    s->effort = effort;
    return s->arenas.count ? s : NULL;
}

static const struct heap_region *trimmed_region_at(const struct chunk_map *s, uint64_t address)
{
    const struct heap_region *all = s->regions.items;
    size_t count = count_keys_up_to(all, s->regions.count, sizeof *all, address);
    const struct heap_region *region = count ? &all[count - 1] : NULL;
    return region && address >= region->end && address < region->former_end ? region : NULL;
}

bool heap_contains(const struct chunk_map *s, uint64_t address)
{
    return chunks_region_at(s, address) || trimmed_region_at(s, address);
}

static void follow_caches(struct chunk_map *s)
{
    if (s->has_caches)
        return;
    s->has_caches = true;
    chunks_find_thread_caches(s);
    s->steps_left = (s->effort + STEPS_PER_EFFORT * s->tcache_candidates.count) * STEPS_PER_EFFORT;
    chunks_follow_caches(s);
}

bool heap_is_link(const struct chunk_map *s, uint64_t block, uint64_t value)
{
    uint64_t next = value ^ block >> LINK_SHIFT;
    return !next || chunks_region_of(s, chunk_of(s, next)) || chunks_region_of(s, next);
}

// From 2.34 on the key is a random number, which malloc keeps among its own data.
static bool may_be_key(struct chunk_map *s, uint64_t value)
{
    const struct heap_question *question = s->question;
    uint64_t end = min_u64(question->data_end, question->data_start + SEARCHED_DATA), word;
    if (value < NULL_PAGES || snapshot_mapping_at(question->snapshot, value))
        return false;
    for (uint64_t at = align_up(question->data_start, s->word);
         at < end && chunks_scan(s, at, &word); at += s->word)
        if (word == value)
            return true;
    return false;
}

// Whether any block at all could have it as its link.
static bool may_be_link(const struct chunk_map *s, uint64_t value)
{
    vector_for_each (region, &s->regions) {
        uint64_t varying = (region->start ^ region->end) >> LINK_SHIFT | 1;
        uint64_t mask = UINT64_MAX >> __builtin_clzll(varying);
        uint64_t next = (value ^ region->start >> LINK_SHIFT) & ~mask;
        if (!next || chunks_region_at(s, next) || chunks_region_at(s, next + mask))
            return true;
    }
    return false;
}

// The lists may be long, so they are followed only for a block that begins as one on them does.
static bool is_cached(struct chunk_map *s, uint64_t chunk, uint64_t size)
{
    uint64_t block = block_of(s, chunk), link = chunks_peek(s, block);
    bool may_be_plain = !s->question->has_safe_linking && (!link || chunks_region_at(s, link));
    if (size > LARGEST_CACHED ||
        (!s->has_caches && !may_be_plain && !heap_is_link(s, block, link) &&
         !may_be_key(s, chunks_peek(s, block + s->word))))
        return false;
    follow_caches(s);
    return chunks_has_mark(s, MARK_CACHED, chunk);
}

// One link will do, since a write after the free may have spoilt the other.
static bool is_binned(const struct chunk_map *s, uint64_t chunk, uint64_t size)
{
    uint64_t block = block_of(s, chunk);
    return !(size_field(s, chunk + size) & PREV_IN_USE) && chunks_peek(s, chunk + size) == size &&
           (chunks_peek(s, block_of(s, chunks_peek(s, block)) + s->word) == chunk ||
            chunks_peek(s, block_of(s, chunks_peek(s, block + s->word))) == chunk);
}

// A header that was left inside a larger free chunk fails this on one side or the other.
static bool is_in_use(struct chunk_map *s, const struct heap_region *region, uint64_t chunk,
                      uint64_t field)
{
    uint64_t before = field & PREV_IN_USE ? 0 : chunks_peek(s, chunk);
    return size_field(s, chunk + size_in(field)) & PREV_IN_USE &&
           (field & PREV_IN_USE || (size_in(size_field(s, chunk - before)) == before &&
                                    is_binned(s, chunk - before, before))) &&
           chunks_leads_on(s, region, chunk);
}

// Only these bins hold chunks so large that their headers may be out of sight.
static void list_large_chunks(struct chunk_map *s)
{
    uint64_t left = s->has_large_chunks ? 0 : min_u64(s->effort / 4, MAX_LARGE_CHUNKS);
    s->has_large_chunks = true;
    for (unsigned turn = 0; turn <= BIN_COUNT - FIRST_LARGE_BIN; turn++) {
        vector_for_each (arena, &s->arenas) {
            uint64_t bin = (*arena)->bins + 2 * s->word * (turn ? BIN_COUNT - turn : 0);
            uint64_t share = left - left / 2; // so that a long unsorted bin leaves some for others
            for (uint64_t chunk = share ? chunks_peek(s, bin) : 0;
                 share && chunks_region_of(s, chunk);
                 chunk = chunks_peek(s, block_of(s, chunk)), share--, left--)
                must(range_table_add(s->arena, &s->large_chunks, chunk,
                                     chunk + size_in(size_field(s, chunk)), 0));
        }
    }
}

static struct heap_block block_in(const struct chunk_map *s, uint64_t chunk, uint64_t size,
                                  enum chunk_state state)
{
    return (struct heap_block){block_of(s, chunk), size - s->word, state};
}

static struct heap_spot search_backwards(struct chunk_map *s, const struct heap_region *region,
                                         uint64_t address)
{
    uint64_t chunk = chunk_of(s, align_down(address, s->alignment));
    for (uint64_t left = min_u64(s->effort * BYTES_BACK_PER_EFFORT, MAX_BYTES_BACK) / s->alignment;
         left && chunk >= region->start; left--, chunk -= s->alignment) {
        uint64_t field = size_field(s, chunk), size = size_in(field);
        if (!size_fits(s, region, chunk, field) || address - chunk >= size + s->word)
            continue;
        if (is_binned(s, chunk, size))
            return (struct heap_spot){block_in(s, chunk, size, CHUNK_FREED)};
        if (is_cached(s, chunk, size))
            return (struct heap_spot){block_in(s, chunk, size, CHUNK_FREED), .is_cached = true};
        if (is_in_use(s, region, chunk, field))
            return (struct heap_spot){block_in(s, chunk, size, CHUNK_IN_USE)};
    }
    return (struct heap_spot){0};
}

static struct heap_spot search_region(struct chunk_map *s, const struct heap_region *region,
                                      uint64_t address)
{
    uint64_t top = region->arena->top;
    if (region_has_top(region) && address >= top + s->word)
        return (struct heap_spot){block_in(s, top, region->end - top, CHUNK_TOP)};
    struct heap_spot spot = search_backwards(s, region, address);
    if (spot.block.state != CHUNK_UNKNOWN)
        return spot;
    list_large_chunks(s);
    vector_for_each (chunk, &s->large_chunks)
        if (address >= block_of(s, chunk->start) && address < chunk->end &&
            is_binned(s, chunk->start, chunk->end - chunk->start))
            spot.block = block_in(s, chunk->start, chunk->end - chunk->start, CHUNK_FREED);
    return spot;
}

// In a heap that lies low, a link may pass for a size; but not for one that fits.
static bool had_header(const struct chunk_map *s, const struct heap_region *region, uint64_t chunk)
{
    return chunks_was_a_chunk(s, chunk) &&
           size_in(size_field(s, chunk)) <= max_u64(region->end, region->former_end) - chunk;
}

struct heap_spot heap_lookup(struct chunk_map *s, uint64_t address)
{
    const struct heap_region *region = chunks_region_at(s, address);
    struct heap_spot spot = {0};
    uint64_t page = align_down(address, PAGE), length;
    if (region)
        spot = search_region(s, region, address);
    else if ((region = trimmed_region_at(s, address)))
        spot.block =
            (struct heap_block){region->end, region->former_end - region->end, CHUNK_TRIMMED};
    else if ((length = chunks_mmapped_length(s, page)))
        spot.block = (struct heap_block){page + s->alignment, length - s->alignment, CHUNK_IN_USE};
    bool may_be_merged =
        spot.block.state == CHUNK_TOP || (spot.block.state == CHUNK_FREED && !spot.is_cached);
    spot.starts_block =
        may_be_merged ? had_header(s, region, chunk_of(s, address)) : spot.block.address == address;
    return spot;
}

addresses heap_find_marked_with(struct chunk_map *s, uint64_t value)
{
    addresses found = {0};
    if (!may_be_link(s, value) && !may_be_key(s, value))
        return found;
    follow_caches(s);
    vector_for_each (chunk, &s->cached) {
        uint64_t block = block_of(s, *chunk);
        if (value && ((chunks_peek(s, block) == value && heap_is_link(s, block, value)) ||
                      (value == s->tcache_key && chunks_peek(s, block + s->word) == value)))
            must_push(s->arena, &found, block);
    }
    return found;
}

// A link is scrambled with its page's number, so its like can only be in the same page.
bool heap_link_is_also_stale(struct chunk_map *s, uint64_t block)
{
    uint64_t link = chunks_peek(s, block), page = align_down(block, PAGE);
    for (uint64_t at = page; at < page + PAGE; at += s->alignment) {
        if (chunks_peek(s, at) != link)
            continue;
        struct heap_spot spot = heap_lookup(s, at);
        if (spot.block.state == CHUNK_IN_USE && spot.starts_block)
            return true;
    }
    return false;
}

// When it frees such a block, malloc raises its threshold for mapping to that length, and the one
// for trimming to twice that. They lie either side of its padding.
uint64_t heap_largest_unmapped(struct chunk_map *s)
{
    const struct heap_question *question = s->question;
    uint64_t end = min_u64(question->data_end, question->data_start + SEARCHED_DATA), twice;
    for (uint64_t at = align_up(question->data_start, s->word);
         at < end && chunks_scan(s, at, &twice); at += s->word)
        if (twice > 2 * DEFAULT_MMAP_THRESHOLD && twice <= 2 * LARGEST_MMAP_THRESHOLD &&
            chunks_peek(s, at + 2 * s->word) == twice / 2)
            return align_up(twice / 2, PAGE);
    return 0;
}

// malloc counts those bytes, and the most that they have been, just before where its heap began.
bool heap_has_unmapped_huge(struct chunk_map *s)
{
    const struct heap_question *question = s->question;
    uint64_t end = min_u64(question->data_end, question->data_start + SEARCHED_DATA), most;
    for (uint64_t at = align_up(question->data_start, s->word);
         at < end && chunks_scan(s, at, &most); at += s->word) {
        if (most < LARGEST_MMAP_THRESHOLD || most % PAGE)
            continue;
        uint64_t now = chunks_peek(s, at - s->word), base = chunks_peek(s, at + s->word);
        if (now % PAGE == 0 && now <= most - LARGEST_MMAP_THRESHOLD &&
            !snapshot_mapping_at(question->snapshot, most) &&
            chunks_region_at(s, base + s->alignment))
            return true;
    }
    return false;
}

range_table heap_likely_remains(struct chunk_map *s)
{
    range_table parts = {0};
    list_large_chunks(s);
    vector_for_each (chunk, &s->large_chunks)
        must(range_table_add(s->arena, &parts, chunk->start, chunk->end, 0));
    vector_for_each (region, &s->regions)
        if (region_has_top(region))
            must(range_table_add(s->arena, &parts, region->arena->top, region->end, 0));
    vector_for_each (region, &s->regions)
        must(range_table_add(s->arena, &parts, region->start, region->end, 0));
    return parts;
}
