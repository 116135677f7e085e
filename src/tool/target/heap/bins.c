// The lists with two links: the unsorted, small and large bins.
//
// A link is blamed for where it points, not for whether that points back: its neighbour in the
// list fails that test too, and so does a chunk that the failing call had already taken out.
#include "tool/support/must.h"
#include "tool/target/heap/chunk_map.h"

enum { LARGE_LINKS = 4 };

static bool is_bin(const struct chunk_map *s, const struct malloc_arena *arena, uint64_t link)
{
    uint64_t offset = block_of(s, link) - arena->bins;
    return offset < 2 * s->word * BIN_COUNT && offset % (2 * s->word) == 0;
}

// `back` is the index of the link that should lead back to `from`.
static void mark_link(struct chunk_map *s, uint64_t from, uint64_t chunk, unsigned back)
{
    const struct heap_region *region = chunks_region_of(s, chunk);
    if (!region || mark_is_set(s, region, MARK_LINKED, chunk))
        return;
    if (mark_is_set(s, region, MARK_START, chunk)) {
        mark_set(s, region, MARK_LINKED, chunk);
        if (s->binned_in_use.count < MAX_DAMAGE && !mark_is_set(s, region, MARK_BINNED, chunk))
            must_push(s->arena, &s->binned_in_use, chunk);
    } else if (s->skipped_free.count < MAX_DAMAGE && !chunks_is_in_gap(s, chunk) &&
               chunks_peek(s, block_of(s, chunk) + back * s->word) == from) {
        mark_set(s, region, MARK_LINKED, chunk);
        must_push(s->arena, &s->skipped_free, chunk);
    }
}

void chunks_mark_bins(struct chunk_map *s)
{
    vector_for_each (arena, &s->arenas)
        for (uint64_t i = 0; i < 2 * BIN_COUNT; i++)
            mark_link(s, chunk_of(s, (*arena)->bins + i / 2 * 2 * s->word),
                      chunks_peek(s, (*arena)->bins + i * s->word), !(i % 2));
    vector_for_each (chunk, &s->binned)
        for (unsigned i = 0; i < 2; i++)
            mark_link(s, chunk->address, chunk->links[i], !i);
}

static bool is_sound_link(const struct chunk_map *s, const struct malloc_arena *arena,
                          uint64_t link)
{
    const struct heap_region *region = chunks_region_of(s, link);
    if (!region)
        return is_bin(s, arena, link) || (s->lacks_regions && is_chunk_aligned(s, link) &&
                                          snapshot_mapping_at(s->question->snapshot, link));
    return mark_is_set(s, region, MARK_START, link) || mark_is_set(s, region, MARK_LINKED, link) ||
           chunks_is_in_gap(s, link);
}

static void check_links(struct chunk_map *s, const struct binned_chunk *chunk)
{
    const struct malloc_arena *arena = chunks_region_at(s, chunk->address)->arena;
    for (unsigned i = 0; i < (chunk->has_size_links ? LARGE_LINKS : 2); i++) {
        uint64_t at = block_of(s, chunk->address) + i * s->word;
        uint64_t link = i < 2 ? chunk->links[i] : chunks_peek(s, at);
        if ((i >= 2 && !link) || is_sound_link(s, arena, link))
            continue;
        // Unless it is cached too, or its size is false and these are no links at all.
        if (!chunks_has_mark(s, MARK_CACHED, chunk->address) &&
            !chunks_size_is_blamed(s, chunk->address) && !chunks_is_in_gap(s, chunk->address))
            chunks_add_damage(s, (struct heap_damage){
                                     .kind = DAMAGE_AFTER_FREE,
                                     .block = chunks_block(s, chunk->address),
                                     .at = at,
                                     .found = link,
                                     .list = "bin",
                                 });
        return;
    }
}

void chunks_check_bins(struct chunk_map *s)
{
    vector_for_each (chunk, &s->binned)
        if (s->findings.damage.count < MAX_DAMAGE)
            check_links(s, chunk);
    // malloc marks a chunk as used before it follows its links, so the failing call's is here.
    vector_for_each (address, &s->binned_in_use) {
        uint64_t size = size_in(size_field(s, *address));
        struct binned_chunk chunk = {.address = *address,
                                     .has_size_links = size >= LEAST_LARGE_SIZE};
        for (unsigned i = 0; i < 2; i++)
            chunk.links[i] = chunks_peek(s, block_of(s, *address) + i * s->word);
        if (size && chunks_peek(s, *address + size) == size)
            check_links(s, &chunk);
    }
}
