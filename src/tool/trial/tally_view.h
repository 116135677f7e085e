/* tally_view.h: what the views of repeat, compare and reduce share. */
#pragma once

#include "tool/trial/series.h"
#include "tool/trial/tally.h"

// "35%". The tally must have a rate.
const char *rate_text(struct arena *arena, const struct tally *tally);

// A bound as a percentage, rounded away from the rate so that it still holds.
const char *lower_bound_text(struct arena *arena, double bound);
const char *upper_bound_text(struct arena *arena, double bound);

// "5 of 10 tries failed", "... timed out" or "... failed or timed out".
const char *indecisive_text(struct document *d, const struct tally *tally);

// ", 2 failed, 1 timed out", with only the counts above 0.
const char *other_counts_text(struct arena *arena, const struct tally *tally);

// "3 passed, 1 crashed", and those.
const char *counts_text(struct document *d, const struct tally *tally);

// Its text is "35% (15% to 60%)", or "below 22%".
struct rate_bar rate_bar_of(struct document *d, const struct tally *tally);

// "7 of 20 tries crashed: 35% (15% to 60%), in 2 ways". Tries that failed or timed out come first,
// unless one crashed. `confidence` follows the interval.
const char *rate_sentence(struct document *d, const struct tally *tally, const char *confidence);

// "crashed in fold: `terms` is NULL".
const char *group_ending_text(struct document *d, const struct outcome_group *group);

// What else bears on the rate: tries whose end is not known, and a node that had every crash.
void view_caveats(struct document *d, unsigned indent, const struct tally *tally);

// "on n1 (3), n2 (1)", if the tries ran on a cluster.
void view_group_nodes(struct document *d, unsigned indent, const struct outcome_group *group);

// A fold for each group, with its output and report.
void view_groups(struct document *d, const struct tally *tally, bool opens_first);

// Why the answer is partial, if it is, and the warnings.
void view_series(struct document *d, const struct series_summary *series);

// The end of one try's output.
void view_output(struct document *d, const char *text);
