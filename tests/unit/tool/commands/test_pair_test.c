#include "tool/commands/compare/pair_test.h"
#include "unit.h"

enum { TRIALS = 1000, MOST_PAIRS = 100 };

static enum try_result draw(uint64_t *seed, double rate)
{
    return (double)(next_random(seed) >> 11) < rate * 0x1p53 ? TRY_CRASHED : TRY_PASSED;
}

struct simulation {
    double mean_runs;
    size_t verdicts[VERDICT_NO_LARGE_DIFFERENCE + 1];
};

static struct simulation simulate(double rate_a, double rate_b)
{
    struct simulation result = {0};
    uint64_t seed = 1;
    for (int trial = 0; trial < TRIALS; trial++) {
        struct pair_test test = {0};
        for (int pair = 0; pair < MOST_PAIRS && !pair_test_is_over(&test); pair++) {
            enum try_result a = draw(&seed, rate_a), b = draw(&seed, rate_b);
            pair_test_add(&test, a, b, 1);
            result.mean_runs += 2.0 / TRIALS;
        }
        result.verdicts[test.verdict]++;
    }
    return result;
}

static void a_cure_is_seen_within_36_runs(void **state)
{
    struct simulation cure = simulate(0.35, 0), harm = simulate(0, 0.35);
    assert_int_equal(cure.verdicts[VERDICT_BETTER], TRIALS);
    assert_int_equal(harm.verdicts[VERDICT_WORSE], TRIALS);
    assert_true(cure.mean_runs <= 36 && harm.mean_runs <= 36);
}

static void equal_sides_are_seldom_told_apart(void **state)
{
    static const double rates[] = {0.1, 0.35, 0.5, 0.9};
    for (size_t i = 0; i < COUNT(rates); i++) {
        struct simulation equal = simulate(rates[i], rates[i]);
        assert_in_range(equal.verdicts[VERDICT_BETTER] + equal.verdicts[VERDICT_WORSE], 0,
                        TRIALS / 20);
    }
    assert_true(simulate(0.35, 0.35).verdicts[VERDICT_NO_LARGE_DIFFERENCE] > TRIALS / 2);
}

static void threefold_odds_are_seldom_called_small(void **state)
{
    assert_in_range(simulate(0.5, 0.25).verdicts[VERDICT_NO_LARGE_DIFFERENCE], 0, TRIALS / 20);
    assert_in_range(simulate(0.25, 0.5).verdicts[VERDICT_NO_LARGE_DIFFERENCE], 0, TRIALS / 20);
}

static void steady_sides_stop_when_they_should(void **state)
{
    static const struct {
        enum try_result a, b;
        size_t comparisons, pairs;
        enum pair_test_verdict verdict;
    } cases[] = {
        {TRY_CRASHED, TRY_PASSED, 1, 6, VERDICT_BETTER},
        {TRY_CRASHED, TRY_PASSED, 3, 8, VERDICT_BETTER},
        {TRY_PASSED, TRY_CRASHED, 1, 6, VERDICT_WORSE},
        {TRY_CRASHED, TRY_CRASHED, 1, 15, VERDICT_NO_LARGE_DIFFERENCE},
        {TRY_PASSED, TRY_PASSED, 1, MOST_PAIRS, VERDICT_UNDECIDED},
        {TRY_CRASHED, TRY_FAILED, 1, 15, VERDICT_UNDECIDED},
        {TRY_CRASHED, TRY_TIMED_OUT, 1, 15, VERDICT_UNDECIDED},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct pair_test test = {0};
        size_t pairs = 0;
        for (; pairs < MOST_PAIRS && !pair_test_is_over(&test); pairs++)
            pair_test_add(&test, cases[i].a, cases[i].b, cases[i].comparisons);
        if (pairs != cases[i].pairs || test.verdict != cases[i].verdict)
            fail_msg("case %zu: verdict %d after %zu pairs", i, test.verdict, pairs);
    }
}

// Both crash in one try of five, and at once. Each of B's passes is slow, and is cut off and run
// again three times in four. Returns how many of 200 such comparisons call B worse.
static size_t false_verdicts_under_preemption(bool doubts)
{
    size_t count = 0;
    for (uint64_t round = 0; round < 200; round++) {
        uint64_t seed = round;
        struct pair_test test = {0};
        for (size_t pairs = 0; pairs < 100; pairs++) {
            struct try_ending a = {next_random(&seed) % 5 ? TRY_PASSED : TRY_CRASHED}, b = {0};
            size_t runs = 0;
            do {
                b.result = next_random(&seed) % 5 ? TRY_PASSED : TRY_CRASHED;
                runs++;
            } while (b.result == TRY_PASSED && next_random(&seed) % 4);
            b.is_censored = doubts && runs > 1 && b.result == TRY_CRASHED;
            pair_test_add_endings(&test, a, b, 1);
        }
        count += test.verdict == VERDICT_WORSE;
    }
    return count;
}

static void cutting_off_slow_tries_makes_no_side_worse(void **state)
{
    assert_in_range(false_verdicts_under_preemption(false), 100, 200);
    assert_in_range(false_verdicts_under_preemption(true), 0, 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cure_is_seen_within_36_runs),
        cmocka_unit_test(equal_sides_are_seldom_told_apart),
        cmocka_unit_test(threefold_odds_are_seldom_called_small),
        cmocka_unit_test(steady_sides_stop_when_they_should),
        cmocka_unit_test(cutting_off_slow_tries_makes_no_side_worse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
