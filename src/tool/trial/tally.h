/* tally.h: the outcomes of one command, counted, and grouped by how they ended.
 *
 * Crashes are grouped by signature and failures by exit status; time-outs are one group. The first
 * hundred groups each keep one whole outcome. A zeroed tally is empty. */
#pragma once

#include "engine/base/map.h"
#include "tool/trial/statistics.h"
#include "tool/trial/try.h"

struct text_count {
    const char *text;
    size_t count;
};
typedef VECTOR(struct text_count) text_counts;

struct outcome_group {
    enum try_result result;
    const char *signature; // of a crash
    const char *summary;
    size_t count;
    text_counts last_lines; // one of each shape
    text_counts nodes;
    const char *core;                  // or NULL
    const struct try_outcome *example; // or NULL
};

struct tally {
    size_t runs, passes, failures, timeouts, crashes;
    size_t crash_groups;
    size_t unstarted;                      // failures in which the command never ran
    VECTOR(struct outcome_group *) groups; // crashes first, then the larger first
    struct map groups_by_key;
};

// True if the tally now refers to the outcome's memory, which must then last.
bool tally_add(struct tally *tally, struct arena *arena, const struct try_outcome *outcome);

// The tries that say anything about the rate: a failure or a time-out is no pass.
static inline size_t tally_decisive(const struct tally *tally)
{
    return tally->passes + tally->crashes;
}

// Whether more tries are pointless, as the command never starts.
bool tally_is_hopeless(const struct tally *tally);

// The most frequent; its text is NULL if there is none.
struct text_count most_frequent(const text_counts *counts);
