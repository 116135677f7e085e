/* tally.h: the outcomes of one command, counted, and grouped by how they ended.
 *
 * Crashes are grouped by signature and failures by exit status; time-outs are one group. The first
 * hundred groups each keep one try's output and report. A zeroed tally is empty. */
#pragma once

#include "engine/base/map.h"
#include "tool/trial/nodes.h"
#include "tool/trial/try.h"

struct text_count {
    const char *text;
    size_t count;
};
typedef VECTOR(struct text_count) text_counts;

struct outcome_group {
    enum try_result result;
    const char *signature; // of a crash
    const struct message *summary;
    size_t count;
    text_counts last_lines; // one of each shape
    const char *last_line;  // the most frequent of them, or NULL
    text_counts nodes;
    const char *core;          // or NULL
    const char *node, *output; // of one try, as is the report; each may be NULL
    const struct report *report;
};
typedef VECTOR(struct outcome_group *) outcome_groups;

enum interval_method { INTERVAL_ANYTIME, INTERVAL_EXACT };

struct tally {
    size_t runs, passes, failures, timeouts, crashes;
    size_t hangs;      // those of the crashes that are hangs, which takes a recipe
    size_t unstarted;  // failures in which the command never ran
    size_t unwatched;  // passes in which a crash could have gone unseen, or was not invited
    size_t unprovoked; // those of them in which the recipe had no fair chance
    size_t censored_passes, censored_crashes;
    size_t reached;                      // how many tries began no later than the last that is done
    outcome_groups groups, other_groups; // of crashes and of the rest; the larger first
    struct map groups_by_key;
    struct nodes nodes;

    // tally_estimate sets the rest.
    size_t overtaken; // unfinished though a later one is done: the slow ones, which the rest lack
    size_t censored;
    bool has_rate; // else so many are unknown that the share of crashes would mislead
    double rate, interval[2];
    enum interval_method interval_method;
};

// To splice into an answer: all of a tally, or only its interval.
extern const struct shape tally_shape, interval_shape;

// True if the tally now refers to the outcome's memory, which must then last.
bool tally_add(struct tally *tally, struct arena *arena, const struct try_outcome *outcome);

// The interval allows for overtaken, censored and unwatched tries ending either way.
void tally_estimate(struct tally *tally, enum interval_method method);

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

// Whether there were tries, and each is known to have passed.
static inline bool tally_all_passed(const struct tally *tally)
{
    return tally->runs > 0 && tally->passes == tally->runs && tally->unwatched == 0;
}

// Whether a larger share of its tries failed or timed out than of the other's.
static inline bool tally_fails_more(const struct tally *tally, const struct tally *other)
{
    return tally_indecisive(tally) * other->runs > tally_indecisive(other) * tally->runs;
}

// Whether more tries are pointless, as the command never starts.
bool tally_is_hopeless(const struct tally *tally);

// For a command that fails without a crash.
const struct message *tally_match_hint(void);

// The most frequent; its text is NULL if there is none.
struct text_count most_frequent(const text_counts *counts);
