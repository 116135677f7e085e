/* compare.h: is each other command better than the first, and what differs between them?
 *
 * A round runs every side that is still in play once, in random order, so that whatever drifts
 * over time falls on all alike. Rounds are weighed in the order in which they began. */
#pragma once

#include "tool/commands/compare/answer.h"

struct compare {
    struct side sides[MOST_SIDES];
    size_t side_count;
    bool show_values; // of environment variables
    size_t random;    // the seed, and then the generator's state

    struct series series;
    uint64_t rounds_begun, rounds_weighed;
    size_t order[MOST_SIDES], waiting; // the sides that the newest round has yet to start
};

// Set each side's `command` and the next three fields, and zero the rest. Then call series_run.
bool compare_open(struct compare *compare, struct arena *arena, const struct trial_options *options,
                  struct error *err);

// After series_run.
struct compare_answer compare_sum_up(struct compare *compare);
