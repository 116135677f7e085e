#include "reduce_world.h"

#include "tool/commands/reduce/search/chooser.h"

// Three faults, each in a method of a class, and nothing else.
enum { MINIMAL_SIZE = 150 };

static void flaky_crashes_are_reduced_within_budget(void **state)
{
    static const struct {
        const char *name;
        struct world world;
        size_t runs; // until it is small
    } cases[] = {
        {"always", {.rate = 1}, 80},
        {"35%", {.rate = 0.35}, 300},
        {"10%", {.rate = 0.1}, 1200},
        {"falling", {.rate = 0.35, .small_rate = 0.05}, 1200},
        {"four places", {.rate = 0.7, .places = 4}, 300},
        {"sixteen workers", {.rate = 0.35, .workers = 16}, 900},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        SCRATCH_ARENA(arena);
        struct world world = cases[i].world;
        world.seed = i + 1;
        world.files = 8;
        struct plan_result result = world_reduce(&arena, &world);
        size_t size = reduction_best(&world.reduction)->size;
        if (!result.is_complete || size > MINIMAL_SIZE || world.runs_to_small > cases[i].runs)
            fail_msg("%s: %zu bytes, small after %zu runs", cases[i].name, size,
                     world.runs_to_small);
        assert_int_equal(world.reduction.runs, world.started);
        assert_true(result.final.crashes > 0);
        assert_int_equal(world.reduction.signatures.count, max_u64(world.places, 1));
        reduction_end(&world.reduction);
    }
}

static void more_workers_take_less_time(void **state)
{
    double times[2] = {0};
    for (size_t i = 0; i < 6; i++) {
        SCRATCH_ARENA(arena);
        struct world world = {.seed = i / 2, .files = 8, .rate = 0.35, .workers = i % 2 ? 16 : 1};
        world_reduce(&arena, &world);
        times[i % 2] += world.now;
        reduction_end(&world.reduction);
    }
    assert_true(times[0] > 6 * times[1]);
}

static void a_lost_crash_is_found_again(void **state)
{
    SCRATCH_ARENA(arena);
    struct world world = {.seed = 1, .files = 4, .rate = 0.8, .cliff = 600};
    generate_project(&arena, &world);
    world.oracle = (struct oracle){1, world_start, world_finish, world_adopt};
    reduction_begin(&world.reduction, &world.oracle, &world.project);
    assert_true(reduction_calibrate(&world.reduction, 50));
    struct file_tree fluke = {0};
    add_text_file(&arena, &fluke, "main.cr", "class A\ndef f\nfault0 fault1 fault2\nend\nend\n");
    reduction_adopt(&world.reduction, &fluke);

    struct plan_result result = plan_carry_out(&(struct plan){0}, &world.reduction);
    assert_int_equal(world.reduction.steps_back, 1);
    assert_in_range(reduction_best(&world.reduction)->size, world.cliff, 2 * world.cliff);
    assert_true(result.final.crashes * 2 > result.final.runs);
    reduction_end(&world.reduction);
}

static void a_limit_on_runs_leaves_room_to_anonymize(void **state)
{
    SCRATCH_ARENA(arena);
    struct world world = {.seed = 1, .files = 8, .rate = 1, .workers = 2, .max_runs = 30};
    struct plan_result result = world_reduce(&arena, &world);
    assert_true(result.ran_out_of_runs);
    assert_in_range(world.started, 25, 30);
    struct map words = words_of_tree(&arena, &reduction_best(&world.reduction)->tree);
    assert_false(words_hold(&words, BYTES("secret")));
    assert_false(words_hold(&words, BYTES("private")));
    reduction_end(&world.reduction);
}

static void a_chosen_set_leaves_no_need_unmet(void **state)
{
    enum { THINGS = 40 };
    for (uint64_t round = 0; round < 300; round++) {
        SCRATCH_ARENA(arena);
        uint64_t seed = round;
        double odds[THINGS];
        for (size_t i = 0; i < THINGS; i++)
            odds[i] = pow(random_fraction(&seed), 8);
        need_list needs = {0};
        for (size_t i = 0; i < round % 60; i++)
            vector_push(&arena, &needs,
                        (struct need){next_random(&seed) % THINGS, next_random(&seed) % THINGS});
        bool gone[THINGS] = {0};
        struct chooser *chooser = chooser_new(&arena, THINGS, &needs, NEED_FIRM, gone);
        const uint32_t *chosen;
        uint32_t count = chooser_choose(chooser, odds, 1e-9, &chosen);
        assert_true(count > 0);
        for (uint32_t i = 0; i < count; i++)
            gone[chosen[i]] = true;
        vector_for_each (need, &needs)
            assert_true(gone[need->user] || !gone[need->needed]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flaky_crashes_are_reduced_within_budget),
        cmocka_unit_test(more_workers_take_less_time),
        cmocka_unit_test(a_lost_crash_is_found_again),
        cmocka_unit_test(a_limit_on_runs_leaves_room_to_anonymize),
        cmocka_unit_test(a_chosen_set_leaves_no_need_unmet),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
