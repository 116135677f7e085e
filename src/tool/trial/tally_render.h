/* tally_render.h: the parts that the answers of repeat and compare share, as text and as JSON. */
#pragma once

#include "engine/report/render.h"
#include "tool/trial/series.h"
#include "tool/trial/tally.h"

// "35%". The tally must have a rate.
const char *rate_text(struct arena *arena, const struct tally *tally);

// A bound as a percentage, rounded away from the rate so that it still holds.
const char *lower_bound_text(struct arena *arena, double bound);
const char *upper_bound_text(struct arena *arena, double bound);

// "5 of 10 tries failed", "... timed out" or "... failed or timed out".
const char *indecisive_text(struct arena *arena, size_t failures, size_t timeouts, size_t runs);

// "7 of 20 tries crashed: 35% (15% to 60%)", or "0 of 15 tries crashed: below 22%". Tries
// that failed or timed out come first, unless one crashed.
void tally_write_rate(struct writer *out, const struct tally *tally, struct interval interval);

// ", 2 failed, 1 timed out", with only the counts above 0.
void tally_write_other_counts(struct writer *out, const struct tally *tally);

// Lines on what else bears on the rate: tries that were cut off, and a node that had every crash.
void tally_write_caveats(struct writer *out, const struct tally *tally, const char *indent);

// "6 crashed in fold: `terms` is NULL" as a line.
void group_write_brief(struct writer *out, const struct outcome_group *group, const char *indent);

// "on n1 (3), n2 (1)" as a line, if the tries ran on a cluster.
void group_write_nodes(struct writer *out, const struct outcome_group *group, const char *indent);

// A line on why the answer is partial, if it is.
void series_write_end(struct writer *out, const struct series *series);

// Each adds fields to the open object.
void tally_put_fields(struct json *json, const struct tally *tally, struct interval interval,
                      bool exact);
void series_put_fields(struct json *json, const struct series *series);

static inline const char *tries_word(size_t count)
{
    return count == 1 ? "try" : "tries";
}
