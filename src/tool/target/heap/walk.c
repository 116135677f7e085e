// Steps from chunk to chunk by their sizes, and resynchronizes after a size that is wrong.
#include "tool/support/must.h"
#include "tool/target/heap/chunk_map.h"

enum {
    CONVINCING_STEPS = 8,
    FENCE_REACH = 64, // from the end of a page
    MAX_GAPS = 1024,
    MAX_BINNED = 16 << 20,
    MAX_KEPT_LINKS = 4 << 20, // the rest are read again
    MAX_TCACHE_CANDIDATES = 1 << 20,
};

// A region that cannot grow ends in two chunks that are only headers; a thread's, in one of size 0.
static bool is_fence(const struct chunk_map *s, const struct heap_region *region, uint64_t chunk,
                     uint64_t field)
{
    uint64_t size = size_in(field), header = 2 * s->word;
    if (size > header || field & IS_MMAPPED || -chunk % PAGE > FENCE_REACH)
        return false;
    if (!region->arena->is_main)
        return !region_has_top(region) && region->end - chunk <= FENCE_REACH &&
               (size ? size_in(size_field(s, chunk + size)) == 0 : field == PREV_IN_USE);
    return size == header && size_in(size_field(s, chunk + size)) == header;
}

bool chunks_leads_on(struct chunk_map *s, const struct heap_region *region, uint64_t chunk)
{
    for (int step = 0; step < CONVINCING_STEPS; step++) {
        uint64_t field = size_field(s, chunk);
        s->steps_left -= min_u64(s->steps_left, 64);
        if (chunk == region->arena->top || is_fence(s, region, chunk, field))
            return true;
        if (!size_fits(s, region, chunk, field))
            return false;
        chunk += size_in(field);
        if (!(size_field(s, chunk) & PREV_IN_USE) && chunks_peek(s, chunk) != size_in(field) &&
            chunk != region->arena->top)
            return false;
    }
    return true;
}

static bool top_fits(const struct chunk_map *s, const struct heap_region *region, uint64_t field)
{
    return field & PREV_IN_USE && !(field & IS_MMAPPED) &&
           region->end - region->arena->top - size_in(field) < s->alignment;
}

// The next true chunk, or the region's end. After damage, a pointer to a chunk vouches for it.
static uint64_t resynchronize(struct chunk_map *s, const struct heap_region *region, uint64_t chunk,
                              bool after_damage)
{
    uint64_t field;
    while ((chunk += s->alignment) < region->end && s->steps_left &&
           chunks_scan(s, chunk + s->word, &field)) {
        s->steps_left--;
        if ((chunk == region->arena->top && (!after_damage || top_fits(s, region, field))) ||
            (size_fits(s, region, chunk, field) &&
             (chunks_leads_on(s, region, chunk) ||
              (after_damage && chunks_is_referenced(s, chunk)))))
            return chunk;
    }
    return region->end;
}

// From the window if it has it, which then stays where it is.
static inline uint64_t word_nearby(const struct chunk_map *s, uint64_t address)
{
    uint64_t value;
    return chunks_read_window(s, address, &value) ? value : chunks_peek(s, address);
}

static void note_binned(struct chunk_map *s, const struct heap_region *region, uint64_t chunk,
                        uint64_t size)
{
    uint64_t at = block_of(s, chunk);
    if (s->binned.count == MAX_BINNED) {
        s->steps_left = 0;
        return;
    }
    mark_set(s, region, MARK_BINNED, chunk);
    must_push(s->arena, &s->binned,
              (struct binned_chunk){
                  .address = chunk,
                  .links = {word_nearby(s, at), word_nearby(s, at + s->word)},
                  .has_size_links = size >= LEAST_LARGE_SIZE && (word_nearby(s, at + 2 * s->word) ||
                                                                 word_nearby(s, at + 3 * s->word)),
              });
}

// A plain link cannot be told from the program's own pointers, of which there may be far more.
static inline void keep_any_link(struct chunk_map *s, const struct heap_region *region,
                                 uint64_t chunk, uint64_t size)
{
    uint64_t at = block_of(s, chunk), word;
    if (!chunks_read_window(s, at, &word) || word >> 48 || size > UINT8_MAX ||
        !chunks_region_of(s, scramble(word, at)))
        return;
    uint64_t index = mark_index(s, region, chunk);
    struct link_span *span = &region->link_spans[index / LINK_SPAN];
    if (span->count == UINT8_MAX || s->kept_links.count == MAX_KEPT_LINKS)
        return;
    if (span->count++ == 0)
        span->first = s->kept_links.count;
    must_push(s->arena, &s->kept_links,
              (struct kept_link){.word = word, .chunk_size = size, .place = index % LINK_SPAN});
}

static void bad_size(struct chunk_map *s, uint64_t chunk, uint64_t resumed_at, bool only_flag)
{
    must_push(
        s->arena, &s->bad_sizes,
        (struct bad_size_field){.chunk = chunk, .resumed_at = resumed_at, .only_flag = only_flag});
}

// Walks for as long as the sizes hold. Returns where to go on from.
static uint64_t walk_run(struct chunk_map *s, const struct heap_region *region, uint64_t chunk)
{
    uint64_t before = 0, size_before = 0, footer, field;
    for (; s->steps_left; s->steps_left -= s->steps_left > 0) {
        if (!chunks_scan(s, chunk, &footer) || !chunks_scan(s, chunk + s->word, &field)) {
            chunks_note_gap(s, PHRASE("heap-part-not-in-core", "part of it is not in the core"));
            break;
        }
        mark_set(s, region, MARK_START, chunk);
        if (chunk == region->arena->top) {
            if (!top_fits(s, region, field))
                bad_size(s, chunk, region->end, false);
            return region->end;
        }
        bool fits = size_fits(s, region, chunk, field);
        bool fences = !fits && is_fence(s, region, chunk, field);
        if (before && !(field & PREV_IN_USE) && footer == size_before) {
            note_binned(s, region, before, size_before);
        } else if (fits && !(field & PREV_IN_USE) && (before || chunk == region->start)) {
            bad_size(s, chunk, chunk + size_in(field), true);
        }
        if (fences && region->end - chunk <= FENCE_REACH)
            return region->end;
        if (!fits) { // past fenceposts lies what the program took with sbrk for itself
            uint64_t next = resynchronize(s, region, chunk, !fences);
            must(range_table_add(s->arena, &s->gaps, chunk, next, 0));
            if (!fences)
                bad_size(s, chunk, next, false);
            return next;
        }
        before = chunk;
        size_before = size_in(field);
        if (s->question->has_safe_linking)
            keep_any_link(s, region, chunk, size_before);
        if (size_before < PAGE / 4 && size_before > 256 && chunks_may_be_tcache(s, size_before) &&
            s->tcache_candidates.count < MAX_TCACHE_CANDIDATES)
            must_push(s->arena, &s->tcache_candidates, chunk);
        s->findings.chunk_count++;
        chunk += size_before;
        if (s->bad_sizes.count >= MAX_DAMAGE)
            break;
    }
    must(range_table_add(s->arena, &s->gaps, chunk, region->end, 0));
    return region->end;
}

void chunks_walk(struct chunk_map *s)
{
    vector_for_each (region, &s->regions) {
        uint64_t chunk = region->start;
        while (chunk < region->end && s->gaps.count < MAX_GAPS && s->bad_sizes.count < MAX_DAMAGE)
            chunk = walk_run(s, region, chunk);
        if (chunk < region->end) {
            must(range_table_add(s->arena, &s->gaps, chunk, UINT64_MAX, 0));
            chunks_note_gap(s, PHRASE("heap-too-broken", "it is broken in too many places"));
            return;
        }
    }
}
