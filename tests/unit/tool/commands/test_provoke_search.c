// The search and the shrinking, against a program that is only simulated.
#include "tool/commands/provoke/search.h"
#include "tool/commands/provoke/shrink.h"
#include "unit.h"

enum { REPLAYS = 20 };

// It fails if there are pauses at all of `needed`, and the fill is right.
struct world {
    uint64_t needed[2]; // offsets, or 0
    bool needs_fill;
    unsigned miss_percent;
    uint64_t random;
    size_t runs;
};

static bool has_pause(const struct recipe *recipe, uint64_t offset)
{
    vector_for_each (pause, &recipe->pauses)
        if (pause->at.offset == offset)
            return true;
    return offset == 0;
}

static bool run_in(struct world *world, struct arena *arena, const struct recipe *recipe,
                   struct pause_log **log)
{
    world->runs++;
    *log = arena_new(arena, struct pause_log);
    for (size_t i = 0; i < recipe->pauses.count; i++) {
        vector_push(arena, &(*log)->pauses, (struct pause_record){.is_found = true, .holds = 1});
        vector_push(arena, &(*log)->holds, (struct hold_record){.pause = i, .end = ENDED_BY_IDLE});
    }
    return has_pause(recipe, world->needed[0]) && has_pause(recipe, world->needed[1]) &&
           (!world->needs_fill || recipe->has_fill) &&
           next_random(&world->random) % 100 >= world->miss_percent;
}

static struct shrink_result shrink_in(struct world *world, struct arena *arena,
                                      const struct recipe *lead)
{
    struct evidence_table table = {.arena = arena};
    struct pause_log *lead_log, *log;
    run_in(world, arena, lead, &lead_log);
    for (;;) {
        struct shrink_result result = shrink(&table, lead, lead_log, REPLAYS);
        struct recipe recipe;
        if (result.state != SHRINK_PENDING)
            return result;
        assert_true(result.wanted_runs > 0 && world->runs < 1000);
        assert_true(recipe_parse(arena, result.wanted->recipe, &recipe, NULL));
        bool failed = run_in(world, arena, &recipe, &log);
        evidence_add(result.wanted, failed);
        result.wanted->log = failed ? log : result.wanted->log;
    }
}

static struct recipe lead_with(struct arena *arena, size_t count)
{
    struct recipe lead = {.layout = 7, .has_fill = true};
    for (size_t i = 1; i <= count; i++)
        vector_push(arena, &lead.pauses,
                    (struct pause){.at = {.module = "m", .build = "b", .offset = i},
                                   .first = 1,
                                   .last = 1,
                                   .times = 1,
                                   .limit = 0.1});
    return lead;
}

static void only_what_is_needed_is_kept(void **state)
{
    static const struct {
        struct world world;
        size_t pauses, most_runs;
    } cases[] = {
        {{.needed = {40}}, 1, 30},     {{.needed = {3}}, 1, 70},
        {{.needed = {5, 31}}, 2, 100}, {{.needed = {9}, .needs_fill = true}, 1, 80},
        {{.needs_fill = true}, 0, 50}, {{.needed = {0}}, 0, 30},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        SCRATCH_ARENA(arena);
        struct world world = cases[i].world;
        struct recipe lead = lead_with(&arena, 40), best;
        struct shrink_result result = shrink_in(&world, &arena, &lead);
        assert_int_equal(result.state, SHRINK_DONE);
        assert_true(recipe_parse(&arena, result.best->recipe, &best, NULL));
        assert_int_equal(best.pauses.count, cases[i].pauses);
        assert_true(has_pause(&best, world.needed[0]) && has_pause(&best, world.needed[1]));
        assert_true(best.has_fill == world.needs_fill && !best.layout);
        assert_true(result.best->runs == REPLAYS && result.best->failures == REPLAYS);
        assert_in_range(world.runs, 1, cases[i].most_runs);
    }
}

static void an_unsure_recipe_is_not_called_sure(void **state)
{
    SCRATCH_ARENA(arena);
    struct world flaky = {.needed = {4}, .miss_percent = 40},
                 gone = {.needed = {4}, .miss_percent = 100};
    struct recipe lead = lead_with(&arena, 4);
    struct shrink_result result = shrink_in(&flaky, &arena, &lead);
    assert_int_equal(result.state, SHRINK_DONE);
    assert_true(result.best->runs >= REPLAYS && result.best->failures < result.best->runs);
    assert_int_equal(shrink_in(&gone, &arena, &lead).state, SHRINK_LOST);
}

// Of 1,000 sites the first 100 are promising.
static size_t runs_to_find(struct world world, uint64_t seed)
{
    SCRATCH_ARENA(arena);
    struct search search = {.arena = &arena, .seed = seed, .may_fill = true};
    struct survey survey = {.has_threads = true};
    vector_push(&arena, &survey.modules, (struct recipe_place){.module = "m", .build = "b"});
    for (uint64_t i = 1; i <= 1000; i++)
        vector_push(
            &arena, &survey.sites,
            (struct surveyed_site){.offset = i, .promise = i <= 100 ? 1 : 0.05, .arrivals = 3});
    for (struct recipe recipe; world.runs < 1000;) {
        struct pause_log *log;
        assert_true(search_next(&search, &arena, &recipe));
        assert_true(recipe.pauses.count <= MOST_PAUSES);
        if (run_in(&world, &arena, &recipe, &log))
            break;
        log->survey = recipe.survey ? &survey : NULL;
        search_learn(&search, &recipe, log, 0.01);
    }
    return world.runs;
}

static void every_site_gets_its_turn(void **state)
{
    for (uint64_t seed = 1; seed <= 5; seed++) {
        assert_in_range(runs_to_find((struct world){.needed = {seed * 19}}, seed), 2, 30);
        assert_in_range(runs_to_find((struct world){.needed = {seed * 190}}, seed), 2, 900);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_what_is_needed_is_kept),
                                       cmocka_unit_test(an_unsure_recipe_is_not_called_sure),
                                       cmocka_unit_test(every_site_gets_its_turn)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
