#include "tool/trial/statistics.h"
#include "unit.h"

#include <math.h>

static void intervals_match_the_reference(void **state)
{
    static const struct {
        size_t crashes, runs;
        struct interval exact, anytime;
    } cases[] = {
        {0, 0, {0, 1}, {0, 1}},
        {0, 15, {0, 0.218019}, {0, 0.319246}},
        {15, 15, {0.781981, 1}, {0.680754, 1}},
        {4, 10, {0.121552, 0.737622}, {0.076908, 0.807482}},
        {35, 100, {0.257294, 0.451849}, {0.210871, 0.509008}},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct interval exact = interval_exact(cases[i].crashes, cases[i].runs);
        struct interval anytime = interval_anytime(cases[i].crashes, cases[i].runs);
        assert_float_equal(exact.low, cases[i].exact.low, 1e-6);
        assert_float_equal(exact.high, cases[i].exact.high, 1e-6);
        assert_float_equal(anytime.low, cases[i].anytime.low, 1e-6);
        assert_float_equal(anytime.high, cases[i].anytime.high, 1e-6);
    }
}

static void a_large_sample_gives_the_normal_interval(void **state)
{
    struct interval interval = interval_exact(3500000, 10000000);
    double half_width = 1.959964 * sqrt(0.35 * 0.65 / 1e7);
    assert_float_equal(interval.low, 0.35 - half_width, 2e-7);
    assert_float_equal(interval.high, 0.35 + half_width, 2e-7);
}

static void evidence_matches_the_reference(void **state)
{
    static const struct {
        size_t only_a, only_b;
        double evidence;
    } cases[] = {
        {0, 0, 1}, {4, 0, 11.1}, {5, 0, 21.25}, {6, 0, 41.0714}, {10, 1, 15.4659}, {11, 1, 26.2115},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_float_equal(exp(log_evidence_better(cases[i].only_a, cases[i].only_b)),
                           cases[i].evidence, 1e-4);
    assert_float_equal(exp(log_evidence_no_large_gain(2, 6)), 256.0 / 9, 1e-4);
}

// That is what lets one look at any time.
static void evidence_is_a_fair_bet_when_the_sides_are_equal(void **state)
{
    for (size_t a = 0; a < 3000; a += 1 + a / 2) {
        for (size_t b = 0; b < 3000; b += 1 + b / 2) {
            double now = log_evidence_better(a, b);
            double gain = exp(log_evidence_better(a + 1, b) - now) / 2 +
                          exp(log_evidence_better(a, b + 1) - now) / 2;
            assert_true(fabs(gain - 1) < 1e-6);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(intervals_match_the_reference),
        cmocka_unit_test(a_large_sample_gives_the_normal_interval),
        cmocka_unit_test(evidence_matches_the_reference),
        cmocka_unit_test(evidence_is_a_fair_bet_when_the_sides_are_equal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
