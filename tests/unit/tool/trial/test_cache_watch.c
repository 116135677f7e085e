#include "tool/trial/cache_watch.h"
#include "unit.h"

static void only_passes_that_skip_work_bring_a_warning(void **state)
{
    static const struct {
        const char *name, *results; // p passed, c crashed, f failed
        double seconds[6];
        int warnings;
    } cases[] = {
        {"a cache", "pppppp", {300, 2, 2, 2, 2, 2}, 1},
        {"a crash that fills it", "cpp", {200, 2, 2}, 1},
        {"a cache that a later try fills", "cpppp", {9, 300, 2, 2, 2}, 1},
        {"quick crashes", "pccc", {300, 9, 9, 9}, 0},
        {"a crash that was slow to examine", "cppp", {0.9, 0.01, 0.01, 0.01}, 0},
        {"quick failures", "pfff", {300, 9, 9, 9}, 0},
        {"a cold disk", "pppp", {0.1, 0.01, 0.01, 0.01}, 0},
        {"a busy moment", "pppp", {0.37, 0.06, 0.06, 0.06}, 0},
        {"times that scatter", "pppppp", {30, 28, 5, 31, 40, 6}, 0},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        SCRATCH_ARENA(arena);
        struct cache_watch watch = {0};
        int warnings = 0;
        for (size_t at = 0; cases[i].results[at]; at++) {
            char letter = cases[i].results[at];
            struct try_outcome outcome = {
                .result = letter == 'p'   ? TRY_PASSED
                          : letter == 'c' ? TRY_CRASHED
                                          : TRY_FAILED,
                .seconds = cases[i].seconds[at],
            };
            warnings += cache_watch_warning(&watch, &arena, &outcome) != NULL;
        }
        if (warnings != cases[i].warnings)
            fail_msg("%s: %d warnings", cases[i].name, warnings);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_passes_that_skip_work_bring_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
