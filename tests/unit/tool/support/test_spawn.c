#include "unit.h"

#include "engine/base/text.h"
#include "tool/support/spawn.h"

#include <spawn.h>

static struct spawn shell(struct arena *arena, const char *script)
{
    const char *argv[] = {"sh", "-c", script, NULL};
    return (struct spawn){.argv = arena_copy(arena, argv, sizeof argv), .has_own_group = true};
}

static void a_helper_gets_its_input_and_gives_both_streams(void **state)
{
    SCRATCH_ARENA(arena);
    for (int is_tied = 0; is_tied < 2; is_tied++) {
        struct spawn helper = shell(&arena, "cat; echo oh >&2; exit 3");
        helper.ends_with_us = is_tied;
        struct spawn_result got =
            spawn_capture(&arena, helper, (struct capture_options){.input = "in"});
        assert_string_equal(got.output, "in");
        assert_string_equal(got.errors, "oh\n");
        assert_false(got.succeeded || got.was_stopped || got.start_error);
    }
    assert_true(spawn_capture(&arena, shell(&arena, ":"), (struct capture_options){0}).succeeded);
}

static bool says_so(void *words, const char *errors)
{
    return text_contains(errors, words);
}

static void a_helper_that_hangs_is_stopped(void **state)
{
    const struct capture_options ways[] = {
        {.seconds = 0.05}, {.should_stop = says_so, .context = (char[]){"retrying"}}};
    SCRATCH_ARENA(arena);
    for (size_t i = 0; i < COUNT(ways); i++) {
        struct spawn_result got =
            spawn_capture(&arena, shell(&arena, "echo retrying >&2; sleep 600"), ways[i]);
        assert_true(got.was_stopped && !got.succeeded);
    }
}

static void a_missing_helper_gives_its_errno(void **state)
{
    SCRATCH_ARENA(arena);
    struct spawn helper = {.argv = (const char *const[]){"/no/such/helper", NULL}};
    struct spawn_result got = spawn_capture(&arena, helper, (struct capture_options){0});
    // ENOENT, except under qemu-user, whose vfork cannot pass it back.
    int code =
        posix_spawn(&(pid_t){0}, helper.argv[0], NULL, NULL, (char *const *)helper.argv, NULL);
    assert_int_equal(got.start_error, code);
    assert_false(got.succeeded);
    assert_string_equal(got.output, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_helper_gets_its_input_and_gives_both_streams),
        cmocka_unit_test(a_helper_that_hangs_is_stopped),
        cmocka_unit_test(a_missing_helper_gives_its_errno),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
