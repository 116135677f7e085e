/* tally.h: the outcomes of one command, counted, and grouped by how they ended.
 *
 * Crashes are grouped by signature and failures by exit status; time-outs are one group. The first
 * hundred groups each keep one whole outcome. A zeroed tally is empty. */
#pragma once

#include "engine/base/map.h"
#include "tool/trial/nodes.h"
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
    node_counts nodes;

    size_t reached; // how many tries began no later than the last that is done
    size_t doubtful_passes, doubtful_crashes;
};

// True if the tally now refers to the outcome's memory, which must then last.
bool tally_add(struct tally *tally, struct arena *arena, const struct try_outcome *outcome);

// The tries that say anything about the rate: a failure or a time-out is no pass.
static inline size_t tally_decisive(const struct tally *tally)
{
    return tally->passes + tally->crashes;
}

// The tries that neither passed nor crashed.
static inline size_t tally_indecisive(const struct tally *tally)
{
    return tally->failures + tally->timeouts;
}

// Says which try of this command an outcome is of, counting from 0 in the order of their start.
static inline void tally_reach(struct tally *tally, uint64_t index)
{
    tally->reached = max_u64(tally->reached, index + 1);
}

// The tries that are unfinished though a later one is done. They are the slow ones, so those that
// are done are no fair sample without them.
static inline size_t tally_overtaken(const struct tally *tally)
{
    return tally->reached > tally->runs ? tally->reached - tally->runs : 0;
}

static inline size_t tally_doubtful(const struct tally *tally)
{
    return tally->doubtful_passes + tally->doubtful_crashes;
}

// It allows for overtaken and doubtful tries ending either way.
struct interval tally_interval(const struct tally *tally, bool exact);

// False if they are so many that the share of crashes would mislead.
bool tally_has_rate(const struct tally *tally);

// Whether more tries are pointless, as the command never starts.
bool tally_is_hopeless(const struct tally *tally);

// The most frequent; its text is NULL if there is none.
struct text_count most_frequent(const text_counts *counts);
