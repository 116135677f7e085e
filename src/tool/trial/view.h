/* view.h: the answers of repeat and compare as documents, made from their JSON. */
#pragma once

#include "tool/share/view/view.h"

view view_repeat, view_compare;

// `crashes` of `decisive` tries, with the object's "interval".
struct rate_bar view_rate(struct document *d, const json_t *object, uint64_t crashes,
                          uint64_t decisive);

// "7 of 20 tries crashed: 35% (15% to 60%)", or "0 of 15 tries crashed: below 22%".
const char *view_rate_sentence(struct document *d, const json_t *object, uint64_t crashes,
                               uint64_t decisive);

// The rest are for an object that has a tally's fields, which are these.
#define TALLY_FIELDS                                                                               \
    "runs crashes passes failures timeouts rate interval interval_method groups other_groups"

uint64_t view_decisive(const json_t *tally);

// "13 passed, 7 crashed, 2 failed".
const char *view_counts(struct document *d, const json_t *tally);

// A fold for each way in which tries ended. The first is open if `open_first`.
void view_outcomes(struct document *d, const json_t *tally, bool open_first);

// Why the series is partial, and its warnings; and, at the end, the document's other fields.
void view_series_notes(struct document *d, const json_t *document);
void view_series_ending(struct document *d, const json_t *document, const char *known);
