#include "tool/commands/compare/pair_test.h"

#include "tool/trial/statistics.h"

#include <math.h>

enum { EVIDENCE_NEEDED = 20, DISCARDS_BEFORE_GIVING_UP = 15 };
static const double nearly_always = 2.0 / 3;

static size_t pairs_of(const struct pair_test *test)
{
    return test->only_a + test->only_b + test->both + test->neither + test->uncertain;
}

// Sides that nearly always crash give too few pairs that differ for the other tests.
static bool both_nearly_always_crash(const struct pair_test *test)
{
    return interval_anytime(test->both, pairs_of(test)).low > nearly_always;
}

static enum pair_test_verdict weigh(struct pair_test *test, size_t comparisons)
{
    size_t failed_alike = min_u64(test->only_a_failed, test->only_b_failed);
    size_t most_a = test->only_a + test->maybe_only_a + test->only_a_failed - failed_alike;
    size_t most_b = test->only_b + test->maybe_only_b + test->only_b_failed - failed_alike;
    // The 5% is shared among both directions of every test.
    double needed = log((double)(EVIDENCE_NEEDED * 2 * comparisons));
    if (log_evidence_better(test->only_a, most_b) >= needed)
        return VERDICT_BETTER;
    if (log_evidence_better(test->only_b, most_a) >= needed)
        return VERDICT_WORSE;

    // This verdict is false if either of its claims is, so each may have the whole 5%.
    needed = log(EVIDENCE_NEEDED);
    test->no_large_gain |= log_evidence_no_large_gain(most_a, test->only_b) >= needed;
    test->no_large_loss |= log_evidence_no_large_gain(most_b, test->only_a) >= needed;
    return test->no_large_gain && test->no_large_loss ? VERDICT_NO_LARGE_DIFFERENCE
                                                      : VERDICT_UNDECIDED;
}

static bool is_decisive(enum try_result result)
{
    return result == TRY_PASSED || result == TRY_CRASHED;
}

void pair_test_add(struct pair_test *test, enum try_result a, enum try_result b, size_t comparisons)
{
    if (pair_test_is_over(test))
        return;
    if (!is_decisive(a) || !is_decisive(b)) {
        test->discarded++;
        test->only_a_failed += is_decisive(b);
        test->only_b_failed += is_decisive(a);
    } else if (a != b) {
        ++*(a == TRY_CRASHED ? &test->only_a : &test->only_b);
        test->verdict = weigh(test, comparisons);
    } else if (a == TRY_PASSED) {
        test->neither++;
    } else {
        test->both++;
        if (both_nearly_always_crash(test))
            test->verdict = VERDICT_NO_LARGE_DIFFERENCE;
    }
}

static bool may_have(struct try_ending ending, enum try_result result)
{
    return ending.is_censored || ending.result == result;
}

void pair_test_add_endings(struct pair_test *test, struct try_ending a, struct try_ending b,
                           size_t comparisons)
{
    if (!(a.is_censored || b.is_censored) || !is_decisive(a.result) || !is_decisive(b.result)) {
        pair_test_add(test, a.result, b.result, comparisons);
    } else if (!pair_test_is_over(test)) {
        test->uncertain++;
        test->maybe_only_a += may_have(a, TRY_CRASHED) && may_have(b, TRY_PASSED);
        test->maybe_only_b += may_have(b, TRY_CRASHED) && may_have(a, TRY_PASSED);
    }
}

bool pair_test_is_over(const struct pair_test *test)
{
    return test->verdict != VERDICT_UNDECIDED ||
           (test->discarded >= DISCARDS_BEFORE_GIVING_UP && pairs_of(test) == 0);
}

const char *pair_test_why_undecided(const struct pair_test *test, bool was_cut_short,
                                    bool ran_out_of_time)
{
    if (pairs_of(test) == 0)
        return test->discarded ? "in every pair a try failed or timed out" : "no pair finished";
    if (pairs_of(test) == test->neither)
        return "neither crashed";
    return was_cut_short     ? "too few tries so far"
           : ran_out_of_time ? "too few tries; --resume with a larger --max-time adds more"
                             : "too few tries; --resume with a larger --max-runs adds more";
}
