#include "engine/base/map.h"
#include "engine/base/sorted.h"
#include "engine/unwind/fold.h"
#include "unit.h"

static void sorting_is_stable_at_every_size(void **state)
{
    SCRATCH_ARENA(arena);
    uint64_t seed = 2;
    for (size_t count = 0; count < 20000; count = count * 3 + 1) {
        struct range *records = arena_array(&arena, struct range, count);
        uint64_t sum = 0;
        for (size_t i = 0; i < count; i++) {
            records[i] =
                (struct range){.start = next_random(&seed) & 0xff00000000070003, .value = i};
            sum += records[i].start * i;
        }
        assert_true(sort_by_key(records, count, sizeof *records));
        for (size_t i = 0; i < count; i++) {
            sum -= records[i].start * records[i].value;
            if (i > 0 && records[i - 1].start == records[i].start)
                assert_true(records[i - 1].value < records[i].value);
            else if (i > 0)
                assert_true(records[i - 1].start < records[i].start);
        }
        assert_int_equal(sum, 0);
    }
}

static void overlapping_ranges_are_all_found(void **state)
{
    SCRATCH_ARENA(arena);
    uint64_t seed = 3;
    range_table table = {0};
    for (int i = 0; i < 300; i++) {
        uint64_t start = next_random(&seed) % 2000;
        assert_true(range_table_add(&arena, &table, start, start + next_random(&seed) % 60, 0));
    }
    assert_true(range_table_seal(&table));
    for (uint64_t address = 0; address < 2100; address++) {
        size_t expected = 0, found = 0;
        vector_for_each (range, &table)
            expected += address >= range->start && address < range->end;
        for (const struct range *range = NULL; (range = range_table_find(&table, address, range));)
            found += address >= range->start && address < range->end ? 1 : 1000;
        assert_int_equal(found, expected);
    }
}

static void vectors_and_maps_keep_their_items_as_they_grow(void **state)
{
    enum { ITEMS = 100000 };
    SCRATCH_ARENA(arena);
    VECTOR(uint64_t) numbers = {0};
    struct map map = {0};
    for (uint64_t i = 0; i < ITEMS; i++) {
        assert_true(vector_push(&arena, &numbers, i * 7));
        assert_true(map_put(&arena, &map, i << 12, (void *)(i + 1)));
    }
    for (uint64_t i = 0; i < ITEMS; i++) {
        assert_int_equal(numbers.items[i], i * 7);
        assert_ptr_equal(map_get(&map, i << 12), (void *)(i + 1));
    }
    assert_null(map_get(&map, 1));
    assert_null(arena_alloc_array(&arena, SIZE_MAX / 2, 4));
}

struct sequence {
    uint64_t items[40000];
    size_t count;
};

static void add_turns(struct sequence *sequence, const char *turn, size_t times)
{
    for (size_t i = 0; i < times * strlen(turn); i++)
        sequence->items[sequence->count++] = (uint8_t)turn[i % strlen(turn)];
}

static void recursion_is_folded_at_its_shortest_period(void **state)
{
    static const struct {
        const char *before, *turn;
        size_t times;
        const char *after;
        struct cycle expected;
    } cases[] = {
        {"xy", "a", 1000, "m", {2, 1, 1000}},
        {"", "ab", 500, "am", {0, 2, 500}},
        {"x", "aab", 100, "m", {1, 3, 100}},
        {"x", "abacabad", 50, "m", {1, 8, 50}},
        {"x", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab", 20, "m", {1, 42, 20}},
        {"x", "ab", 4, "mnopqrstuvw", {0}}, // too few to be worth losing their arguments
        {"abcdefghijklmnop", "q", 1, "rstuvw", {0}},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        SCRATCH_ARENA(arena);
        struct sequence *sequence = arena_new(&arena, struct sequence);
        add_turns(sequence, cases[i].before, 1);
        add_turns(sequence, cases[i].turn, cases[i].times);
        add_turns(sequence, cases[i].after, 1);
        cycles found = {0};
        assert_true(fold_find_cycles(&arena, sequence->items, sequence->count, &found));
        struct cycle first = found.count ? found.items[0] : (struct cycle){0};
        if (found.count > 1 || memcmp(&first, &cases[i].expected, sizeof first) != 0)
            fail_msg("%s: %zu turns of %zu from %zu", cases[i].turn, first.count, first.length,
                     first.start);
    }
}

static void any_period_folds_and_nothing_is_lost(void **state)
{
    uint64_t seed = 4;
    for (size_t period = 1; period < 4000; period = period * 2 + 1) {
        SCRATCH_ARENA(arena);
        struct sequence *sequence = arena_new(&arena, struct sequence);
        uint64_t *items = sequence->items;
        size_t count = COUNT(sequence->items), shown = count;
        for (size_t i = 0; i < count; i++)
            items[i] = i < period + 50 ? next_random(&seed) % (period / 4 + 2) : items[i - period];
        cycles found = {0};
        assert_true(fold_find_cycles(&arena, items, count, &found));
        vector_for_each (cycle, &found) {
            size_t folded = cycle->length * (cycle->count - 1);
            assert_memory_equal(items + cycle->start, items + cycle->start + cycle->length,
                                folded * sizeof *items);
            shown -= folded;
        }
        assert_in_range(shown, 1, 50 + 2 * period);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sorting_is_stable_at_every_size),
        cmocka_unit_test(overlapping_ranges_are_all_found),
        cmocka_unit_test(vectors_and_maps_keep_their_items_as_they_grow),
        cmocka_unit_test(recursion_is_folded_at_its_shortest_period),
        cmocka_unit_test(any_period_folds_and_nothing_is_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
