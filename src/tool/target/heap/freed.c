// Judges the pointer that the failing free or realloc was given.
#include "engine/base/text.h"
#include "tool/target/heap/chunk_map.h"

enum { MAX_PAGES_BACK = 1 << 16 };

static bool is_free(const struct chunk_map *s, uint64_t chunk)
{
    if (!chunks_region_of(s, chunk))
        return false;
    if (chunks_has_mark(s, MARK_CACHED, chunk))
        return true;
    if (chunks_is_in_gap(s, chunk))
        return false;
    bool was_walked = chunks_has_mark(s, MARK_START, chunk);
    uint64_t outer = was_walked ? chunk : chunks_before(s, chunk);
    return (chunks_is_binned(s, outer) || outer == chunks_region_at(s, chunk)->arena->top) &&
           (was_walked || chunks_was_a_chunk(s, chunk));
}

// Without the argument itself: the one free chunk among those that the call had in hand.
static uint64_t find_freed_twice(const struct chunk_map *s)
{
    bool is_top = text_contains(s->question->message, "(top)");
    bool is_cached = text_contains(s->question->message, "tcache") ||
                     text_contains(s->question->message, "fasttop");
    uint64_t found = 0;
    vector_for_each (value, &s->question->handled) {
        uint64_t chunk = is_free(s, *value) ? *value : chunk_of(s, *value);
        if (!is_free(s, chunk) || chunks_has_mark(s, MARK_CACHED, chunk) != is_cached ||
            (chunk == chunks_region_at(s, chunk)->arena->top) != is_top)
            continue;
        // A call that has found the next chunk holds that too.
        if (found && found != chunk && is_cached)
            return 0;
        found = found ? min_u64(found, chunk) : chunk;
    }
    // In glibc 2.43 free keeps no copy of its argument. But it has found that in a cache.
    if (!found && text_contains(s->question->message, "tcache") && s->cached.count == 1 &&
        !s->findings.damage.count && !s->findings.incomplete && !s->question->busy.count)
        found = s->cached.items[0];
    return found ? block_of(s, found) : 0;
}

// Likewise: the one address in hand that is in the heap and starts neither a chunk nor a block. The
// call holds it as a chunk, and perhaps as a block too.
static uint64_t find_stray(const struct chunk_map *s)
{
    uint64_t low = UINT64_MAX, high = 0;
    vector_for_each (value, &s->question->handled) {
        if (!chunks_region_at(s, *value) || chunks_has_mark(s, MARK_START, *value) ||
            chunks_has_mark(s, MARK_START, chunk_of(s, *value)))
            continue;
        low = min_u64(low, *value);
        high = max_u64(high, *value);
    }
    return high == low || high == block_of(s, low) ? block_of(s, low) : 0;
}

// The block that has its own mapping and holds an address, if any.
static struct heap_block mmapped_block_at(const struct chunk_map *s, uint64_t address)
{
    const struct mapping *mapping = snapshot_mapping_at(s->question->snapshot, address);
    uint64_t page = align_down(address, PAGE);
    for (int i = 0; mapping && !mapping->path && page >= mapping->start && i < MAX_PAGES_BACK;
         i++, page -= PAGE) {
        uint64_t length = chunks_mmapped_length(s, page);
        if (length > address - page)
            return (struct heap_block){.address = page + s->alignment,
                                       .size = length - s->alignment,
                                       .state = CHUNK_IN_USE};
        if (length)
            break;
    }
    return (struct heap_block){0};
}

// Likewise: a block with a mapping of its own, which the one before has run into.
static uint64_t find_overrun_mapping(const struct chunk_map *s)
{
    vector_for_each (value, &s->question->handled) {
        uint64_t page = align_down(*value, PAGE);
        if (*value - page > s->alignment || chunks_region_at(s, page) ||
            chunks_mmapped_length(s, page) || !chunks_peek(s, page) ||
            !chunks_peek(s, page - s->word))
            continue;
        struct heap_block before = mmapped_block_at(s, page - 1);
        if (before.address + before.size == page)
            return page + s->alignment;
    }
    return 0;
}

static void judge_outside(struct chunk_map *s, struct heap_damage damage)
{
    uint64_t pointer = damage.pointer, page = align_down(pointer, PAGE);
    const struct mapping *mapping = snapshot_mapping_at(s->question->snapshot, pointer);
    bool is_anonymous =
        mapping && !mapping->path && mapping->access & MAY_WRITE && !s->question->freed_is_variable;
    bool starts_mapping = pointer - page == s->alignment && page;
    // memalign puts a header of its own inside a mapping.
    bool may_be_aligned = pointer % s->alignment == 0 &&
                          (size_field(s, chunk_of(s, pointer)) & SIZE_FLAGS) == IS_MMAPPED;
    damage.block = is_anonymous ? mmapped_block_at(s, pointer) : (struct heap_block){0};
    if (damage.block.address == pointer)
        return;
    if (damage.block.address) {
        damage.kind = DAMAGE_FREED_INSIDE;
    } else if (starts_mapping && !mapping) {
        damage.kind = DAMAGE_FREED_UNMAPPED;
        damage.uncertain = true;
    } else if (is_anonymous && (s->lacks_regions || (!starts_mapping && may_be_aligned))) {
        return;
    } else if (is_anonymous && starts_mapping) {
        damage.block = (struct heap_block){.address = pointer, .state = CHUNK_IN_USE};
        damage.neighbour = mmapped_block_at(s, page - 1);
        damage.at = pointer - s->word;
        damage.found = chunks_peek(s, damage.at);
        bool ran_here = damage.neighbour.address && chunks_peek(s, page - s->word);
        damage.kind = ran_here ? DAMAGE_OVERFLOW : DAMAGE_SIZE;
        damage.uncertain = !ran_here;
        damage.pointer = 0;
    }
    chunks_add_damage(s, damage);
}

void chunks_judge_freed(struct chunk_map *s)
{
    uint64_t pointer = s->question->freed;
    if (!pointer && text_contains(s->question->message, "double free") &&
        (!s->findings.damage.count || text_contains(s->question->message, "detected")))
        pointer = find_freed_twice(s);
    if (!pointer && !s->findings.damage.count)
        pointer = find_overrun_mapping(s);
    bool is_guess = !pointer && !s->findings.damage.count &&
                    (text_contains(s->question->message, "(): invalid pointer") ||
                     text_contains(s->question->message, "free(): invalid size"));
    if (!(pointer = is_guess ? find_stray(s) : pointer))
        return;
    uint64_t chunk = chunk_of(s, pointer);
    struct heap_damage damage = {DAMAGE_FREED_FOREIGN, .pointer = pointer, .met = true};
    if (!chunks_region_at(s, pointer)) {
        judge_outside(s, damage);
        return;
    }
    bool was_walked = chunks_has_mark(s, MARK_START, chunk);
    uint64_t outer = was_walked ? chunk : chunks_before(s, pointer - s->word + 1);
    if (chunks_size_is_blamed(s, outer))
        return;
    if (is_free(s, chunk)) {
        damage.kind = DAMAGE_FREED_TWICE;
        damage.block = chunks_block(s, chunk);
        damage.block.state = CHUNK_FREED;
        damage.uncertain = is_guess;
        if (!chunks_has_mark(s, MARK_CACHED, chunk)) // merging has changed it
            damage.block.size = 0;
    } else if (!was_walked && outer && !chunks_is_in_gap(s, pointer) &&
               !chunks_is_in_gap(s, chunk)) {
        damage.kind = DAMAGE_FREED_INSIDE;
        damage.block = chunks_block(s, outer);
        // Merging and reuse may have wiped the header of a block that was freed before.
        damage.looks_valid = chunks_was_a_chunk(s, chunk) ||
                             (damage.block.state == CHUNK_FREED && is_chunk_aligned(s, chunk));
        damage.uncertain = is_guess || damage.looks_valid;
    } else {
        return;
    }
    chunks_add_damage(s, damage);
}
