// Decides which size field was overwritten, and from which side.
//
// A false size that looks valid leads the walk astray, so it stumbles later, on bytes that never
// were a header. A chunk is therefore believed only if something else knows of it: a free list, the
// failing call, or a pointer to its block.
#include "tool/support/must.h"
#include "tool/target/heap/survey.h"

enum { MAX_STEPS_BACK = 4, TAIL_WORDS = 4, MAX_SEARCHED_BYTES = 16 << 20 };

static bool is_vouched_for(struct survey *s, uint64_t chunk)
{
    const struct region *region = survey_region_at(s, chunk);
    return chunk == region->start || chunk == region->arena->top ||
           block_of(s, chunk) == s->question->freed || survey_has_mark(s, MARK_CACHED, chunk) ||
           survey_has_mark(s, MARK_LINKED, chunk) || survey_is_referenced(s, chunk);
}

// Whether the last words of the block before a chunk are all zero.
static bool has_blank_tail(const struct survey *s, uint64_t before, uint64_t chunk)
{
    for (uint64_t i = 0, at = chunk; i < TAIL_WORDS && at >= block_of(s, before);
         i++, at -= s->word)
        if (survey_peek(s, at))
            return false;
    return true;
}

// An overflow changes the field's first byte first. If its first bytes still give the true size,
// the write came from above.
static uint64_t size_in_low_bytes(struct survey *s, uint64_t chunk, uint64_t field)
{
    const struct region *region = survey_region_at(s, chunk);
    for (unsigned bytes = s->word - 1; bytes > 0; bytes--) {
        uint64_t low = zero_extend(field, bytes), next = chunk + size_in(low);
        if (low != field && size_fits(s, region, chunk, low) &&
            survey_has_mark(s, MARK_START, next) && survey_chunk_before(s, next) == chunk &&
            (bytes > 1 || (uint8_t)low != (uint8_t)(field >> 8)))
            return size_in(low);
    }
    return 0;
}

void survey_blame_size(struct survey *s, uint64_t chunk, uint64_t true_size, bool uncertain)
{
    if (survey_size_is_blamed(s, chunk))
        return;
    const struct region *region = survey_region_at(s, chunk);
    uint64_t before = survey_chunk_before(s, chunk), field = size_field(s, chunk);
    if (before && before + size_in(size_field(s, before)) != chunk)
        before = 0;
    if (chunk == region->arena->top)
        true_size = region->end - chunk;
    struct heap_damage damage = {
        DAMAGE_OVERFLOW,
        survey_block(s, chunk),
        survey_block(s, before),
        .at = chunk + s->word,
        .found = field,
        .true_size = true_size,
        .looks_valid = size_fits(s, region, chunk, field),
        .uncertain = uncertain,
    };
    vector_for_each (stumble, &s->stumbles)
        if (stumble->chunk == chunk && !stumble->only_flag)
            damage.damaged_to = stumble->resumed_at;
    bool may_underflow = damage.block.state != BLOCK_TOP;
    uint64_t low_size = may_underflow ? size_in_low_bytes(s, chunk, field) : 0;
    bool is_blank = before && field && has_blank_tail(s, before, chunk);
    // Text may begin with a byte that is the right size by chance, so one byte proves little.
    if (low_size && (is_blank || !before || (uint16_t)size_in(field) == (uint16_t)low_size)) {
        damage.kind = DAMAGE_UNDERFLOW;
        damage.true_size = low_size;
    } else if (chunk == region->start || damage.neighbour.state == BLOCK_TCACHE) {
        damage.kind = may_underflow ? DAMAGE_UNDERFLOW : DAMAGE_SIZE;
    } else if (!before || survey_binned(s, before) || (is_blank && may_underflow)) {
        damage.kind = DAMAGE_SIZE;
    }
    // An overflow would have gone over the size that malloc left at the end of the block.
    if (damage.kind == DAMAGE_OVERFLOW && survey_peek(s, chunk) == chunk - before)
        damage.uncertain = true;
    if (damage.kind == DAMAGE_UNDERFLOW)
        damage.neighbour = (struct heap_block){0};
    damage.block.size = damage.true_size && may_underflow ? damage.true_size - s->word : 0;
    survey_add_damage(s, damage);
}

// A chunk in a bin repeats its size at its end. Returns that, or 0.
static uint64_t size_by_footer(struct survey *s, uint64_t chunk)
{
    const struct region *region = survey_region_at(s, chunk);
    uint64_t footer, limit = min_u64(region->end - chunk, MAX_SEARCHED_BYTES);
    for (uint64_t size = s->least_size; size < limit && survey_scan(s, chunk + size, &footer);
         size += s->alignment)
        if (footer == size && !(size_field(s, chunk + size) & PREV_IN_USE) &&
            survey_leads_on(s, region, chunk + size))
            return size;
    return 0;
}

static void judge_misfiled(struct survey *s, uint64_t chunk)
{
    uint64_t claimed = size_in(size_field(s, chunk)), next = chunk + claimed;
    if (survey_peek(s, next) == claimed && claimed)
        return;
    uint64_t size = size_by_footer(s, chunk);
    if (size)
        survey_blame_size(s, chunk, size, false);
    else if (survey_has_mark(s, MARK_START, next) && next != chunk &&
             !(size_field(s, next) & PREV_IN_USE) && is_vouched_for(s, next) &&
             !survey_is_in_gap(s, next))
        survey_add_damage(s, (struct heap_damage){DAMAGE_AFTER_FREE, survey_block(s, chunk),
                                                  .at = next, .found = survey_peek(s, next),
                                                  .list = "bin"});
}

// The first true chunk that starts inside what this one claims, or 0.
static uint64_t find_swallowed(struct survey *s, uint64_t chunk)
{
    const struct region *region = survey_region_at(s, chunk);
    uint64_t end = chunk + min_u64(size_in(size_field(s, chunk)), MAX_SEARCHED_BYTES), field;
    for (uint64_t at = chunk + s->least_size;
         at < min_u64(end, region->end) && survey_scan(s, at + s->word, &field); at += s->alignment)
        if (size_fits(s, region, at, field) && is_vouched_for(s, at) &&
            survey_leads_on(s, region, at))
            return at;
    return 0;
}

static bool is_footer_blamed(const struct survey *s, uint64_t chunk)
{
    vector_for_each (damage, &s->findings.damage)
        if (damage->at == chunk)
            return true;
    return false;
}

static void judge_stumble(struct survey *s, const struct stumble *stumble)
{
    uint64_t chunk = stumble->chunk, suspect = chunk, before = survey_chunk_before(s, chunk);
    if (stumble->only_flag && is_footer_blamed(s, chunk))
        return;
    for (int step = 0; suspect && !is_vouched_for(s, suspect); step++) {
        if (survey_size_is_blamed(s, suspect))
            break;
        suspect = step < MAX_STEPS_BACK ? survey_chunk_before(s, suspect) : 0;
    }
    if (suspect == chunk || !suspect) {
        survey_blame_size(s, chunk, 0, !suspect);
        return;
    }
    // Nothing knows of this chunk: it is a leak, or the suspect's size is false.
    uint64_t inner = survey_size_is_blamed(s, suspect) ? 0 : find_swallowed(s, suspect);
    uint64_t writer = survey_chunk_before(s, suspect);
    bool was_reached = writer && !has_blank_tail(s, writer, suspect);
    bool ran_here = survey_peek(s, chunk) != 0;
    if (survey_size_is_blamed(s, suspect) || inner || (was_reached && !ran_here)) {
        survey_blame_size(s, suspect, inner ? inner - suspect : 0, false);
        must(range_table_add(s->arena, &s->gaps, suspect + 1, stumble->resumed_at, 0));
        return;
    }
    // Both blocks are full to their ends. A size that continues the data before it is data.
    uint64_t field = size_field(s, suspect), last = survey_peek(s, suspect);
    bool continues = was_reached && max_u64(field, last) - min_u64(field, last) <= s->alignment;
    bool is_own = !continues && suspect == before;
    survey_blame_size(s, is_own || !was_reached ? chunk : suspect, 0, was_reached || !is_own);
}

// A free list holds a chunk that the walk passed over.
static void judge_swallowed(struct survey *s, uint64_t chunk)
{
    uint64_t outer = survey_chunk_before(s, chunk);
    if (!outer || survey_is_in_gap(s, chunk) || survey_size_is_blamed(s, outer))
        return;
    struct heap_block block = survey_block(s, outer);
    if (block.state == BLOCK_TOP || survey_binned(s, outer)) { // it was freed again, and merged
        survey_add_damage(s, (struct heap_damage){DAMAGE_LISTED_TWICE, survey_block(s, chunk),
                                                  .uncertain = true});
        return;
    }
    uint64_t inner = find_swallowed(s, outer);
    survey_blame_size(s, outer, inner ? inner - outer : 0, !inner);
}

void survey_judge_sizes(struct survey *s)
{
    vector_for_each (chunk, &s->missized)
        survey_blame_size(s, chunk->address, chunk->true_size, false);
    vector_for_each (chunk, &s->misfiled)
        judge_misfiled(s, *chunk);
    vector_for_each (stumble, &s->stumbles)
        judge_stumble(s, stumble);
    vector_for_each (chunk, &s->swallowed)
        judge_swallowed(s, *chunk);
}
