/* compare.h: is each other command better than the first, and what differs between them?
 *
 * A round runs every side that is still in play once, in random order, so that whatever drifts
 * over time falls on all alike. Rounds are weighed in the order in which they began. */
#pragma once

#include "engine/report/render.h"
#include "tool/commands/compare/side.h"
#include "tool/trial/series.h"

struct compare {
    struct side sides[MOST_SIDES];
    size_t side_count;
    bool show_values; // of environment variables
    uint64_t random;  // the seed, and then the generator's state

    struct series series;
    uint64_t rounds_begun, rounds_weighed;
    size_t order[MOST_SIDES], waiting; // the sides that the newest round has yet to start
};

// Set each side's `command` and the next three fields, and zero the rest. Then call series_run.
bool compare_open(struct compare *compare, struct arena *arena, const struct trial_options *options,
                  struct error *err);

// Whether a larger share of the side's tries failed or timed out than of the first side's.
bool compare_fails_more(const struct compare *compare, size_t index);

void compare_write_text(struct writer *out, const struct compare *compare,
                        const struct text_style *style);
void compare_write_json(struct writer *out, const struct compare *compare);
