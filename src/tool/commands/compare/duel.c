#include "tool/commands/compare/duel.h"

#include "tool/trial/statistics.h"

#include <math.h>

enum { EVIDENCE_NEEDED = 20, DISCARDS_BEFORE_GIVING_UP = 15 };
static const double nearly_always = 2.0 / 3;

const char *verdict_id(enum verdict verdict)
{
    static const char *const ids[] = {"undecided", "better", "worse", "no-large-difference"};
    return ids[verdict];
}

static size_t pairs_of(const struct duel *duel)
{
    return duel->only_a + duel->only_b + duel->both + duel->neither + duel->doubtful;
}

// Sides that nearly always crash give too few pairs that differ for the other tests.
static bool both_nearly_always_crash(const struct duel *duel)
{
    return interval_anytime(duel->both, pairs_of(duel)).low > nearly_always;
}

static enum verdict weigh(struct duel *duel, size_t duels)
{
    size_t failed_alike = min_u64(duel->only_a_failed, duel->only_b_failed);
    size_t most_a = duel->only_a + duel->maybe_only_a + duel->only_a_failed - failed_alike;
    size_t most_b = duel->only_b + duel->maybe_only_b + duel->only_b_failed - failed_alike;
    // The 5% is shared among both directions of every duel.
    double needed = log((double)(EVIDENCE_NEEDED * 2 * duels));
    if (log_evidence_better(duel->only_a, most_b) >= needed)
        return VERDICT_BETTER;
    if (log_evidence_better(duel->only_b, most_a) >= needed)
        return VERDICT_WORSE;

    // This verdict is false if either of its claims is, so each may have the whole 5%.
    needed = log(EVIDENCE_NEEDED);
    duel->no_large_gain |= log_evidence_no_large_gain(most_a, duel->only_b) >= needed;
    duel->no_large_loss |= log_evidence_no_large_gain(most_b, duel->only_a) >= needed;
    return duel->no_large_gain && duel->no_large_loss ? VERDICT_NO_LARGE_DIFFERENCE
                                                      : VERDICT_UNDECIDED;
}

static bool is_decisive(enum try_result result)
{
    return result == TRY_PASSED || result == TRY_CRASHED;
}

void duel_add(struct duel *duel, enum try_result a, enum try_result b, size_t duels)
{
    if (duel_is_over(duel))
        return;
    if (!is_decisive(a) || !is_decisive(b)) {
        duel->discarded++;
        duel->only_a_failed += is_decisive(b);
        duel->only_b_failed += is_decisive(a);
    } else if (a != b) {
        ++*(a == TRY_CRASHED ? &duel->only_a : &duel->only_b);
        duel->verdict = weigh(duel, duels);
    } else if (a == TRY_PASSED) {
        duel->neither++;
    } else {
        duel->both++;
        if (both_nearly_always_crash(duel))
            duel->verdict = VERDICT_NO_LARGE_DIFFERENCE;
    }
}

static bool may_have(struct try_ending ending, enum try_result result)
{
    return ending.is_doubtful || ending.result == result;
}

void duel_add_endings(struct duel *duel, struct try_ending a, struct try_ending b, size_t duels)
{
    if (!(a.is_doubtful || b.is_doubtful) || !is_decisive(a.result) || !is_decisive(b.result)) {
        duel_add(duel, a.result, b.result, duels);
    } else if (!duel_is_over(duel)) {
        duel->doubtful++;
        duel->maybe_only_a += may_have(a, TRY_CRASHED) && may_have(b, TRY_PASSED);
        duel->maybe_only_b += may_have(b, TRY_CRASHED) && may_have(a, TRY_PASSED);
    }
}

bool duel_is_over(const struct duel *duel)
{
    return duel->verdict != VERDICT_UNDECIDED ||
           (duel->discarded >= DISCARDS_BEFORE_GIVING_UP && pairs_of(duel) == 0);
}

const char *duel_why_undecided(const struct duel *duel, bool was_cut_short)
{
    if (pairs_of(duel) == 0)
        return duel->discarded ? "in every pair a try failed or timed out" : "no pair finished";
    if (pairs_of(duel) == duel->neither)
        return "neither crashed";
    return was_cut_short ? "too few tries so far"
                         : "too few tries; --resume with a larger --max-runs adds more";
}
