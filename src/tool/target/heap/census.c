#include "tool/target/heap/census.h"

#include "engine/base/map.h"
#include "tool/support/must.h"
#include "tool/target/heap/chunk_map.h"

#include <stdlib.h>

enum {
    MAX_GROUPS = 1 << 16,
    MAX_VTABLE_TESTS = 1 << 16,
    MAX_PAGES = 1 << 18,
    CACHE_STEPS = 16 << 20,
    WALK_STEPS = (2U << 30) / 256, // as chunks_fill_window counts them
    MINOR_SHARE = 20,              // a size with less than this part of the bytes joins others
};

struct counter {
    struct chunk_map *s;
    struct vtable_test test;
    struct heap_census *census;
    struct map groups; // by vtable, or by size plus one, which is odd
    struct map vtables;
};

static uint64_t as_vtable(struct counter *c, uint64_t word)
{
    static char yes, no;
    if (word % c->s->word || !range_table_find(c->test.modules, word, NULL))
        return 0;
    char *known = map_get(&c->vtables, word);
    if (!known && c->vtables.count < MAX_VTABLE_TESTS) {
        known = c->test.is_vtable(c->test.context, word) ? &yes : &no;
        must(map_put(c->s->arena, &c->vtables, word, known));
    }
    return known == &yes ? word : 0;
}

static void add_to(struct arena *arena, struct map *groups, uint64_t key,
                   const struct block_group *more)
{
    struct block_group *group = map_get(groups, key);
    if (!group) {
        group = must(arena_copy(arena, more, sizeof *more));
        must(map_put(arena, groups, key, group));
        return;
    }
    group->bytes += more->bytes;
    group->count += more->count;
    group->least_size = min_u64(group->least_size, more->least_size);
    group->greatest_size = max_u64(group->greatest_size, more->greatest_size);
    group->last = more->last;
}

// Sizes within a factor of two share it.
static uint64_t rough_key(uint64_t size)
{
    return 4 * (uint64_t)__builtin_clzll(size) + 3;
}

static void count_block(struct counter *c, uint64_t block, uint64_t size, uint64_t bytes,
                        uint64_t first_word)
{
    uint64_t vtable = as_vtable(c, first_word), key = vtable ?: size + 1;
    if (!vtable && c->groups.count >= MAX_GROUPS && !map_get(&c->groups, key))
        key = rough_key(size);
    add_to(c->s->arena, &c->groups, key,
           &(struct block_group){.bytes = bytes,
                                 .count = 1,
                                 .least_size = size,
                                 .greatest_size = size,
                                 .vtable = vtable,
                                 .first = block,
                                 .last = block});
    c->census->used_bytes += bytes;
    c->census->block_count++;
}

static void count_region(struct counter *c, const struct heap_region *region)
{
    struct chunk_map *s = c->s;
    uint64_t chunk = region->start, field = size_field(s, chunk), first_word;
    for (uint64_t size; s->steps_left && size_fits(s, region, chunk, field); chunk += size) {
        size = size_in(field);
        if (!chunks_scan(s, block_of(s, chunk), &first_word) ||
            !chunks_scan(s, chunk + size + s->word, &field))
            break;
        if (field & PREV_IN_USE && !chunks_has_mark(s, MARK_CACHED, chunk))
            count_block(c, block_of(s, chunk), size - s->word, size, first_word);
        else
            c->census->free_bytes += size;
    }
    if (chunk == region->arena->top)
        c->census->free_bytes += region->end - chunk;
    else if (region->end - chunk > PAGE)
        c->census->unread_bytes += region->end - chunk;
}

// Neighbouring mappings become one, so such a block may start at any page.
static void count_mmapped(struct counter *c)
{
    struct chunk_map *s = c->s;
    uint64_t left = MAX_PAGES;
    vector_for_each (mapping, &s->question->snapshot->mappings) {
        if (!(mapping->access & MAY_WRITE) || mapping->path)
            continue;
        for (uint64_t page = mapping->start, length; page < mapping->end && left;
             page += length, left--) {
            const struct heap_region *region = chunks_region_at(s, page + PAGE - 1);
            uint64_t block = page + s->alignment;
            if (region)
                length = align_up(region->end, PAGE) - page;
            else if ((length = chunks_mmapped_length(s, page)))
                count_block(c, block, length - s->alignment, length, chunks_peek(s, block));
            else
                length = PAGE;
        }
    }
}

static int compare_bytes(const void *a, const void *b)
{
    const struct block_group *first = a, *second = b;
    return first->bytes != second->bytes ? (first->bytes < second->bytes ? 1 : -1)
                                         : (first->first > second->first ? 1 : -1);
}

// Strings come in every size, so no one size of theirs would stand out.
static void gather_groups(struct counter *c)
{
    struct arena *arena = c->s->arena;
    struct heap_census *census = c->census;
    struct map minor = {0};
    for (size_t i = 0; i < c->groups.capacity; i++) {
        const struct block_group *group = c->groups.slots[i].value;
        if (group && (group->vtable || group->bytes >= census->used_bytes / MINOR_SHARE))
            must_push(arena, &census->groups, *group);
        else if (group)
            add_to(arena, &minor, rough_key(group->least_size), group);
    }
    for (size_t i = 0; i < minor.capacity; i++)
        if (minor.slots[i].value)
            must_push(arena, &census->groups, *(struct block_group *)minor.slots[i].value);
    if (census->groups.count)
        qsort(census->groups.items, census->groups.count, sizeof *census->groups.items,
              compare_bytes);
}

bool heap_take_census(struct arena *arena, const struct heap_question *question,
                      struct vtable_test test, struct heap_census *out)
{
    struct counter c = {.s = chunks_new(arena, question), .test = test, .census = out};
    *out = (struct heap_census){0};
    chunks_find_arenas(c.s);
    if (!c.s->arenas.count)
        return false;
    chunks_find_thread_caches(c.s);
    c.s->steps_left = CACHE_STEPS;
    chunks_follow_caches(c.s);
    c.s->steps_left = WALK_STEPS;
    vector_for_each (region, &c.s->regions)
        count_region(&c, region);
    count_mmapped(&c);
    gather_groups(&c);
    return true;
}
