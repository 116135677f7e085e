#include "engine/base/text.h"
#include "tool/control/recipe/recipe.h"
#include "unit.h"

#define HEAD "inquest-recipe 1\n"
#define PLACE " module=m function=f\n"

static void damage_is_named(void **state)
{
    static const struct {
        const char *text, *id, *inner_id;
    } cases[] = {
        {"", "not-a-recipe"},
        {"#!/bin/sh\nrm x\n", "not-a-recipe"},
        {"inquest-recipe 2\nend\n", "recipe-version"},
        {HEAD "layout seed=1\n", "recipe-cut-short"},
        {HEAD "end\nlayout seed=1\n", "recipe-goes-on"},
        {HEAD "pause\nend\n", "recipe-pause-nowhere"},
        {HEAD "run rm\nend\n", "recipe-bad-line", "recipe-unknown-line"},
        {HEAD "at" PLACE "end\n", "recipe-bad-line", "recipe-unknown-line"},
        {HEAD "layout seed=-1\nend\n", "recipe-bad-line", "recipe-bad-value"},
        {HEAD "layout seed=18446744073709551616\nend\n", "recipe-bad-line", "recipe-bad-value"},
        {HEAD "layout\nend\n", "recipe-bad-line", "recipe-no-seed"},
        {HEAD "fill byte=256\nend\n", "recipe-bad-line", "recipe-bad-fill"},
        {HEAD "pause colour=red\nend\n", "recipe-bad-line", "recipe-unknown-key"},
        {HEAD "pause until=never\nend\n", "recipe-bad-line", "recipe-bad-value"},
        {HEAD "pause limit=nan\nend\n", "recipe-bad-line", "recipe-bad-value"},
        {HEAD "pause limit=61\nend\n", "recipe-bad-line", "recipe-pause-too-long"},
        {HEAD "pause first=4294967297\nend\n", "recipe-bad-line", "recipe-bad-value"},
        {HEAD "pause first=3 last=2\nend\n", "recipe-bad-line", "recipe-bad-counts"},
        {HEAD "pause\nat line=3\nend\n", "recipe-bad-line", "recipe-place-unnamed"},
        {HEAD "pause\nat" PLACE "at" PLACE "end\n", "recipe-bad-line", "recipe-place-twice"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        SCRATCH_ARENA(arena);
        struct recipe recipe;
        struct error err;
        if (recipe_parse(&arena, cases[i].text, &recipe, &err) ||
            !message_is(err.cause, cases[i].id) ||
            (cases[i].inner_id && !message_is(err.cause->args[1].message, cases[i].inner_id)))
            fail_msg("%s", cases[i].text);
    }
}

static void any_name_is_read_back(void **state)
{
    SCRATCH_ARENA(arena);
    struct recipe recipe = {.layout = UINT64_MAX, .has_fill = true}, again;
    struct pause pause = {.at = {.module = "a b%20\n\xff", .function = "operator=(x)", .offset = 1},
                          .first = 2,
                          .last = 9,
                          .times = 1,
                          .until = UNTIL_ACCESS,
                          .limit = 0.25};
    assert_true(vector_push(&arena, &recipe.pauses, pause));
    assert_true(recipe_parse(&arena, recipe_text(&arena, &recipe), &again, NULL));
    assert_true(again.layout == UINT64_MAX && again.has_fill && again.fill == 0);
    const struct pause *read = again.pauses.items;
    assert_string_equal(read->at.module, pause.at.module);
    assert_string_equal(read->at.function, pause.at.function);
    assert_true(read->first == 2 && read->last == 9 && read->until == UNTIL_ACCESS &&
                read->limit == 0.25);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(damage_is_named),
                                       cmocka_unit_test(any_name_is_read_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
