/* series.h: runs numbered tries until a question is settled, a limit is met or the user stops it.
 *
 * The question proposes tries and takes their outcomes. The series keeps the workers busy, writes
 * the journal and shows progress. On resuming, the question takes the journal's outcomes as if they
 * had just arrived. It stops rather than count the tries of two builds together. */
#pragma once

#include "engine/base/fields.h"
#include "engine/base/map.h"
#include "tool/support/progress.h"
#include "tool/trial/builds.h"
#include "tool/trial/cut_offs.h"
#include "tool/trial/job.h"

struct series;

struct series_question {
    const char *kind; // as for a journal
    // The next try, or false if there is none to start now. One that is already done is skipped.
    bool (*propose)(struct series *series, struct try_request *out);
    // Clears the outcome's report, output and observation, except what the answer needs: that is
    // journaled, and stays in memory.
    void (*take)(struct series *series, struct try_outcome *outcome);
    bool (*is_settled)(const struct series *series);
    // The start of the progress line.
    const char *(*describe)(const struct series *series, struct arena *arena);
};

enum series_end {
    SERIES_SETTLED,
    SERIES_OUT_OF_RUNS,
    SERIES_OUT_OF_TIME,
    SERIES_INTERRUPTED,
    SERIES_BROKEN,
};

// What an answer says of its series.
struct series_summary {
    enum series_end end;
    bool is_partial, is_resumable;
    double seconds;
    size_t resumed_runs;
    const char *journal;
    message_list warnings;
};

extern const struct shape series_shape; // of that, to splice into the answer

struct submitted_try {
    uint64_t tag, time; // by builds_clock
};

struct series {
    const struct series_question *question;
    struct arena *arena;
    const struct trial_options *options;
    size_t sides;     // the commands, whose tries take the tags in turn
    size_t run_limit; // or 0. Opening sets it to the options', or else to the resumed job's

    enum series_end end;
    size_t runs, resumed_runs;
    bool limit_changed; // since the job first started
    uint64_t started;   // when that was, in seconds since 1970
    double seconds;     // of this invocation
    message_list warnings;
    bool told_of_unguarded, told_of_varying, has_notice;
    double longest_try; // in seconds, with its preparation
    bool may_hang;      // --max-time cut off a try that had run far longer
    bool was_rebuilt;   // which stopped it

    struct map results; // by tag
    struct cut_offs cut_offs;
    struct builds builds;
    VECTOR(struct submitted_try) submitted;
    struct journal *journal;
    struct progress progress;
};

// Needs `question`, `arena`, `options` and `sides`. `command` is the job's, as a shell takes it.
bool series_open(struct series *series, const char *command, struct error *err);

// Runs to the end, and closes the series. False if it broke; what was taken still holds.
bool series_run(struct series *series, struct error *err);

// The result of a try, or NULL if it is not done.
const struct try_ending *series_result(const struct series *series, uint64_t tag);

// Says it now, and keeps it for the answer. NULL is no warning.
void series_warn(struct series *series, const struct message *warning);

struct series_summary series_summarize(const struct series *series);
