#include "tool/target/heap/damage.h"

#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/heap/chunk_map.h"

enum { MESSAGE_LIMIT = 256, SEARCHED_FOR_MESSAGE = 1 << 20 };

static bool points_into(const struct chunk_map *s, const addresses *values,
                        const struct malloc_arena *arena)
{
    vector_for_each (value, values) {
        const struct heap_region *region = chunks_region_at(s, *value);
        if (region && region->arena == arena)
            return true;
    }
    return addresses_within(values, arena->address, arena->bins + 2 * s->word * BIN_COUNT);
}

// Halfway through a split or a merge, a healthy arena looks just like a damaged one.
static void find_unsettled(struct chunk_map *s)
{
    const struct heap_question *question = s->question;
    vector_for_each (each, &s->arenas) {
        struct malloc_arena *arena = *each;
        arena->is_unsettled = (arena->is_locked && question->busy.count &&
                               (points_into(s, &question->busy, arena) ||
                                !points_into(s, &question->handled, arena)));
    }
}

static bool is_in_hand(const struct chunk_map *s, uint64_t block)
{
    const struct heap_question *question = s->question;
    return block &&
           (block == question->freed || addresses_within(&question->handled, block, block + 1) ||
            addresses_within(&question->handled, chunk_of(s, block), chunk_of(s, block) + 1));
}

// free marks its chunk as free just before it may find a bin damaged, and leaves it so.
static bool is_half_freed(const struct chunk_map *s, const struct heap_damage *damage)
{
    if (damage->pointer || !damage->looks_valid || damage->found & PREV_IN_USE || damage->true_size)
        return false;
    vector_for_each (other, &s->findings.damage)
        if (other->kind == DAMAGE_AFTER_FREE && text_equal(other->list, "bin"))
            return true;
    return text_contains(s->question->message, "corrupted unsorted chunks") ||
           text_contains(s->question->message, "chunks in smallbin");
}

// Nor has it linked that chunk in yet, so its links are still the program's data.
static bool is_not_linked_yet(const struct chunk_map *s, const struct heap_damage *damage)
{
    uint64_t chunk = chunk_of(s, damage->block.address);
    return (damage->kind == DAMAGE_FREED_TWICE || damage->kind == DAMAGE_AFTER_FREE) &&
           text_contains(s->question->message, "free(): corrupted unsorted chunks") &&
           chunks_is_binned(s, chunk) && !chunks_has_mark(s, MARK_LINKED, chunk) &&
           !chunks_has_mark(s, MARK_CACHED, chunk);
}

// An overflow that goes on past a size field spoils the link behind it too.
static bool is_part_of_overflow(const struct chunk_map *s, const struct heap_damage *damage)
{
    vector_for_each (other, &s->findings.damage)
        if (damage->kind == DAMAGE_LOST_LINK && other->kind == DAMAGE_OVERFLOW)
            return true;
    return false;
}

static unsigned rank(const struct chunk_map *s, const struct heap_damage *damage)
{
    if (damage->pointer)
        return 0;
    if (s->question->freed && damage->block.address == s->question->freed)
        return 1;
    return damage->met ? 2 : damage->kind <= DAMAGE_SIZE ? 3 : 4;
}

static void choose_findings(struct chunk_map *s)
{
    __typeof__(s->findings.damage) kept = {0};
    vector_for_each (damage, &s->findings.damage)
        damage->met |=
            is_in_hand(s, damage->block.address) || is_in_hand(s, damage->neighbour.address);
    for (unsigned wanted = 0; wanted <= 4; wanted++) {
        vector_for_each (damage, &s->findings.damage) {
            const struct heap_region *region = chunks_region_at(s, damage->block.address);
            if (rank(s, damage) != wanted || is_part_of_overflow(s, damage) ||
                is_half_freed(s, damage) || is_not_linked_yet(s, damage))
                continue;
            if (s->question->interrupted ? !damage->pointer
                                         : region && region->arena->is_unsettled && !damage->met)
                chunks_note_gap(s, PHRASE("heap-being-changed",
                                          "a call that had not finished was changing part of it"));
            else
                must_push(s->arena, &kept, *damage);
        }
    }
    s->findings.damage = kept;
}

// One bug leaves one kind of damage, until malloc acts on it and makes more. Which came first is
// then not known, unless the first finding is an overflow, which nothing else imitates.
static void mark_spread_damage_uncertain(struct chunk_map *s)
{
    struct heap_damage *first = s->findings.damage.items;
    vector_for_each (other, &s->findings.damage)
        if (other != first && first->kind != DAMAGE_OVERFLOW &&
            (other->block.address != first->block.address || other->kind <= DAMAGE_SIZE))
            first->uncertain = first->may_be_effect = true;
}

struct heap_findings heap_examine(struct arena *arena, const struct heap_question *question)
{
    struct chunk_map *s = chunks_new(arena, question);
    chunks_find_arenas(s);
    s->findings.arena_count = s->arenas.count;
    s->lacks_regions |= s->arenas.count == 0;
    find_unsettled(s);
    chunks_walk(s);
    chunks_mark_bins(s);
    chunks_follow_caches(s);
    chunks_judge_sizes(s);
    chunks_check_bins(s);
    if (s->arenas.count || question->message)
        chunks_judge_freed(s);
    // malloc_consolidate empties a fastbin before it follows the links, so only its word is left.
    if (!s->findings.damage.count && !s->findings.incomplete && s->arenas.count &&
        text_contains(question->message, "unaligned fastbin chunk"))
        chunks_add_damage(s,
                          (struct heap_damage){DAMAGE_LOST_LINK, .list = "fastbin", .met = true});
    if (!s->steps_left)
        chunks_note_gap(s, PHRASE("heap-too-large", "it is too large"));
    choose_findings(s);
    mark_spread_damage_uncertain(s);
    return s->findings;
}

// It has a mapping of its own, which begins with its length, and a variable of libc's points there.
const char *heap_find_message(struct arena *arena, const struct heap_question *question)
{
    struct chunk_map *s = chunks_new(arena, question);
    uint64_t size = min_u64(question->data_end - question->data_start, SEARCHED_FOR_MESSAGE), value;
    for (uint64_t at = align_up(question->data_end - size, s->word);
         at < question->data_end && chunks_scan(s, at, &value); at += s->word) {
        uint32_t length = value && value % PAGE == 0 ? (uint32_t)chunks_peek(s, value) : 0;
        if (length != PAGE && length != 4 * PAGE && length != 16 * PAGE)
            continue;
        char *text = memory_read_string(question->memory, arena, value + 4, MESSAGE_LIMIT);
        if (text_ends_with(text, "\n")) {
            text[strlen(text) - 1] = '\0';
            return text;
        }
    }
    return NULL;
}
