/* duel.h: decides from pairs of tries whether a side crashes less than the first, or more.
 *
 * The verdict may be read after every pair. Where no side differs from the first, the chance that
 * any is ever called better or worse is at most 5%. A zeroed duel is undecided.
 *
 * A handler or a retry loop can turn a crash into a failure or a hang. So whatever a side has more
 * of those than the other counts as crashes against any verdict in its favour. */
#pragma once

#include "tool/trial/try.h"

enum verdict { VERDICT_UNDECIDED, VERDICT_BETTER, VERDICT_WORSE, VERDICT_NO_LARGE_DIFFERENCE };

struct duel {
    enum verdict verdict;                 // on B; once given, it stands
    size_t only_a, only_b, both, neither; // pairs, by who crashed
    size_t discarded;                     // pairs in which a try failed or timed out
    size_t only_a_failed, only_b_failed;  // of those
    size_t doubtful;                      // pairs with a doubtful try, which are in no count above
    size_t maybe_only_a, maybe_only_b;    // of those: how each might have ended
    bool no_large_gain, no_large_loss;
};

// `duels` is how many sides are held against the first.
void duel_add(struct duel *duel, enum try_result a, enum try_result b, size_t duels);

// Likewise, but a doubtful try counts against whichever verdict is being weighed.
void duel_add_endings(struct duel *duel, struct try_ending a, struct try_ending b, size_t duels);

// Whether to stop: it has a verdict, or its pairs only ever get discarded.
bool duel_is_over(const struct duel *duel);

// "undecided", "better", "worse" or "no-large-difference".
const char *verdict_id(enum verdict verdict);

const char *duel_why_undecided(const struct duel *duel, bool was_cut_short);
