// Decides which size field was overwritten, and from which side.
//
// A false size that looks valid leads the walk astray, so it fails later, on bytes that never
// were a header. A chunk is therefore believed only if something else knows of it: a free list, the
// failing call, or a pointer to its block.
#include "tool/support/must.h"
#include "tool/target/heap/chunk_map.h"

enum { MAX_STEPS_BACK = 4, TAIL_WORDS = 4, MAX_SEARCHED_BYTES = 16 << 20 };

static bool is_vouched_for(struct chunk_map *s, uint64_t chunk)
{
    const struct heap_region *region = chunks_region_at(s, chunk);
    return chunk == region->start || chunk == region->arena->top ||
           block_of(s, chunk) == s->question->freed || chunks_has_mark(s, MARK_CACHED, chunk) ||
           chunks_has_mark(s, MARK_LINKED, chunk) || chunks_is_referenced(s, chunk);
}

// Whether the last words of the block before a chunk are all zero.
static bool has_blank_tail(const struct chunk_map *s, uint64_t before, uint64_t chunk)
{
    for (uint64_t i = 0, at = chunk; i < TAIL_WORDS && at >= block_of(s, before);
         i++, at -= s->word)
        if (chunks_peek(s, at))
            return false;
    return true;
}

// An overflow changes the field's first byte first. If its first bytes still give the true size,
// the write came from above.
static uint64_t size_in_low_bytes(struct chunk_map *s, uint64_t chunk, uint64_t field)
{
    const struct heap_region *region = chunks_region_at(s, chunk);
    for (unsigned bytes = s->word - 1; bytes > 0; bytes--) {
        uint64_t low = zero_extend(field, bytes), next = chunk + size_in(low);
        if (low != field && size_fits(s, region, chunk, low) &&
            chunks_has_mark(s, MARK_START, next) && chunks_before(s, next) == chunk &&
            (bytes > 1 || (uint8_t)low != (uint8_t)(field >> 8)))
            return size_in(low);
    }
    return 0;
}

void chunks_blame_size(struct chunk_map *s, uint64_t chunk, uint64_t true_size, bool uncertain)
{
    if (chunks_size_is_blamed(s, chunk))
        return;
    const struct heap_region *region = chunks_region_at(s, chunk);
    uint64_t before = chunks_before(s, chunk), field = size_field(s, chunk);
    if (before && before + size_in(size_field(s, before)) != chunk)
        before = 0;
    if (chunk == region->arena->top)
        true_size = region->end - chunk;
    struct heap_damage damage = {
        .kind = DAMAGE_OVERFLOW,
        .block = chunks_block(s, chunk),
        .neighbour = chunks_block(s, before),
        .at = chunk + s->word,
        .found = field,
        .true_size = true_size,
        .looks_valid = size_fits(s, region, chunk, field),
        .uncertain = uncertain,
    };
    vector_for_each (bad_size, &s->bad_sizes)
        if (bad_size->chunk == chunk && !bad_size->only_flag)
            damage.damaged_to = bad_size->resumed_at;
    bool may_underflow = damage.block.state != CHUNK_TOP;
    uint64_t low_size = may_underflow ? size_in_low_bytes(s, chunk, field) : 0;
    bool is_blank = before && field && has_blank_tail(s, before, chunk);
    // Text may begin with a byte that is the right size by chance, so one byte proves little.
    if (low_size && (is_blank || !before || (uint16_t)size_in(field) == (uint16_t)low_size)) {
        damage.kind = DAMAGE_UNDERFLOW;
        damage.true_size = low_size;
    } else if (chunk == region->start || damage.neighbour.state == CHUNK_TCACHE) {
        damage.kind = may_underflow ? DAMAGE_UNDERFLOW : DAMAGE_SIZE;
    } else if (!before || chunks_is_binned(s, before) || (is_blank && may_underflow)) {
        damage.kind = DAMAGE_SIZE;
    }
    // An overflow would have gone over the size that malloc left at the end of the block.
    if (damage.kind == DAMAGE_OVERFLOW && chunks_peek(s, chunk) == chunk - before)
        damage.uncertain = true;
    if (damage.kind == DAMAGE_UNDERFLOW)
        damage.neighbour = (struct heap_block){0};
    damage.block.size = damage.true_size && may_underflow ? damage.true_size - s->word : 0;
    chunks_add_damage(s, damage);
}

// A chunk in a bin repeats its size at its end. Returns that, or 0.
static uint64_t size_by_footer(struct chunk_map *s, uint64_t chunk)
{
    const struct heap_region *region = chunks_region_at(s, chunk);
    uint64_t footer, limit = min_u64(region->end - chunk, MAX_SEARCHED_BYTES);
    for (uint64_t size = s->least_size; size < limit && chunks_scan(s, chunk + size, &footer);
         size += s->alignment)
        if (footer == size && !(size_field(s, chunk + size) & PREV_IN_USE) &&
            chunks_leads_on(s, region, chunk + size))
            return size;
    return 0;
}

static void judge_binned_in_use(struct chunk_map *s, uint64_t chunk)
{
    uint64_t claimed = size_in(size_field(s, chunk)), next = chunk + claimed;
    if (chunks_peek(s, next) == claimed && claimed)
        return;
    uint64_t size = size_by_footer(s, chunk);
    if (size)
        chunks_blame_size(s, chunk, size, false);
    else if (chunks_has_mark(s, MARK_START, next) && next != chunk &&
             !(size_field(s, next) & PREV_IN_USE) && is_vouched_for(s, next) &&
             !chunks_is_in_gap(s, next))
        chunks_add_damage(s, (struct heap_damage){.kind = DAMAGE_AFTER_FREE,
                                                  .block = chunks_block(s, chunk),
                                                  .at = next,
                                                  .found = chunks_peek(s, next),
                                                  .list = "bin"});
}

// The first true chunk that starts inside what this one claims, or 0.
static uint64_t find_skipped_free(struct chunk_map *s, uint64_t chunk)
{
    const struct heap_region *region = chunks_region_at(s, chunk);
    uint64_t end = chunk + min_u64(size_in(size_field(s, chunk)), MAX_SEARCHED_BYTES), field;
    for (uint64_t at = chunk + s->least_size;
         at < min_u64(end, region->end) && chunks_scan(s, at + s->word, &field); at += s->alignment)
        if (size_fits(s, region, at, field) && is_vouched_for(s, at) &&
            chunks_leads_on(s, region, at))
            return at;
    return 0;
}

static bool is_footer_blamed(const struct chunk_map *s, uint64_t chunk)
{
    vector_for_each (damage, &s->findings.damage)
        if (damage->at == chunk)
            return true;
    return false;
}

static void judge_bad_size(struct chunk_map *s, const struct bad_size_field *bad_size)
{
    uint64_t chunk = bad_size->chunk, suspect = chunk, before = chunks_before(s, chunk);
    if (bad_size->only_flag && is_footer_blamed(s, chunk))
        return;
    for (int step = 0; suspect && !is_vouched_for(s, suspect); step++) {
        if (chunks_size_is_blamed(s, suspect))
            break;
        suspect = step < MAX_STEPS_BACK ? chunks_before(s, suspect) : 0;
    }
    if (suspect == chunk || !suspect) {
        chunks_blame_size(s, chunk, 0, !suspect);
        return;
    }
    // Nothing knows of this chunk: it is a leak, or the suspect's size is false.
    uint64_t inner = chunks_size_is_blamed(s, suspect) ? 0 : find_skipped_free(s, suspect);
    uint64_t writer = chunks_before(s, suspect);
    bool was_reached = writer && !has_blank_tail(s, writer, suspect);
    bool ran_here = chunks_peek(s, chunk) != 0;
    if (chunks_size_is_blamed(s, suspect) || inner || (was_reached && !ran_here)) {
        chunks_blame_size(s, suspect, inner ? inner - suspect : 0, false);
        must(range_table_add(s->arena, &s->gaps, suspect + 1, bad_size->resumed_at, 0));
        return;
    }
    // Both blocks are full to their ends. A size that continues the data before it is data.
    uint64_t field = size_field(s, suspect), last = chunks_peek(s, suspect);
    bool continues = was_reached && max_u64(field, last) - min_u64(field, last) <= s->alignment;
    bool is_own = !continues && suspect == before;
    chunks_blame_size(s, is_own || !was_reached ? chunk : suspect, 0, was_reached || !is_own);
}

// A free list holds a chunk that the walk passed over.
static void judge_skipped_free(struct chunk_map *s, uint64_t chunk)
{
    uint64_t outer = chunks_before(s, chunk);
    if (!outer || chunks_is_in_gap(s, chunk) || chunks_size_is_blamed(s, outer))
        return;
    struct heap_block block = chunks_block(s, outer);
    if (block.state == CHUNK_TOP || chunks_is_binned(s, outer)) { // it was freed again, and merged
        chunks_add_damage(s, (struct heap_damage){.kind = DAMAGE_LISTED_TWICE,
                                                  .block = chunks_block(s, chunk),
                                                  .uncertain = true});
        return;
    }
    uint64_t inner = find_skipped_free(s, outer);
    chunks_blame_size(s, outer, inner ? inner - outer : 0, !inner);
}

void chunks_judge_sizes(struct chunk_map *s)
{
    vector_for_each (chunk, &s->missized)
        chunks_blame_size(s, chunk->address, chunk->true_size, false);
    vector_for_each (chunk, &s->binned_in_use)
        judge_binned_in_use(s, *chunk);
    vector_for_each (bad_size, &s->bad_sizes)
        judge_bad_size(s, bad_size);
    vector_for_each (chunk, &s->skipped_free)
        judge_skipped_free(s, *chunk);
}
