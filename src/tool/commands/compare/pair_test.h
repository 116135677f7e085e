/* pair_test.h: decides from pairs of tries whether a side crashes less than the first, or more.
 *
 * The verdict may be read after every pair. Where no side differs from the first, the chance that
 * any is ever called better or worse is at most 5%. A zeroed test is undecided.
 *
 * A handler or a retry loop can turn a crash into a failure or a hang. So whatever a side has more
 * of those than the other counts as crashes against any verdict in its favour. */
#pragma once

#include "tool/trial/try.h"

enum pair_test_verdict {
    VERDICT_UNDECIDED,
    VERDICT_BETTER,
    VERDICT_WORSE,
    VERDICT_NO_LARGE_DIFFERENCE
};

struct pair_test {
    enum pair_test_verdict verdict;       // on B; once given, it stands
    size_t only_a, only_b, both, neither; // pairs, by who crashed
    size_t discarded;                     // pairs in which a try failed or timed out
    size_t only_a_failed, only_b_failed;  // of those
    size_t uncertain;                  // pairs with a censored or unwatched try; in no count above
    size_t maybe_only_a, maybe_only_b; // of those: how each might have ended
    bool no_large_gain, no_large_loss;
};

// `comparisons` is how many sides are held against the first.
void pair_test_add(struct pair_test *test, enum try_result a, enum try_result b,
                   size_t comparisons);

// Likewise, but a try whose end is uncertain counts against whichever verdict is being weighed.
void pair_test_add_endings(struct pair_test *test, struct try_ending a, struct try_ending b,
                           size_t comparisons);

// Whether to stop: it has a verdict, or its pairs only ever get discarded.
bool pair_test_is_over(const struct pair_test *test);

const char *pair_test_why_undecided(const struct pair_test *test, bool was_cut_short,
                                    bool ran_out_of_time);
