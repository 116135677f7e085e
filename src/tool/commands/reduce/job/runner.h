/* runner.h: the oracle that runs the user's command, each worker in a copy of its own.
 *
 * It also keeps the job's traces: the journal, the best result, other crashes and the progress
 * line. A candidate may loop for ever, so without --timeout one is ended after ten times the
 * longest recent run that was a control or crashed. Time in a cluster's queue is not counted. */
#pragma once

#include "tool/commands/reduce/job/bitcode.h"
#include "tool/commands/reduce/job/bug.h"
#include "tool/commands/reduce/job/confining.h"
#include "tool/commands/reduce/job/mirror.h"
#include "tool/commands/reduce/job/opened.h"
#include "tool/commands/reduce/job/records.h"
#include "tool/commands/reduce/job/store.h"
#include "tool/commands/reduce/job/tools.h"
#include "tool/support/progress.h"
#include "tool/trial/cache_watch.h"
#include "tool/trial/job.h"
#include "tool/trial/tally.h"

enum runner_stop { RUNNER_GOING, RUNNER_INTERRUPTED, RUNNER_OUT_OF_TIME, RUNNER_BROKEN };

// An outcome with the memory that it lives in.
struct held_outcome {
    struct arena arena;
    struct try_outcome outcome;
    const char *folder; // in which a crash happened
    struct held_outcome *next;
};

// The controls of one tree whose result is not known for sure. They tend to be the slow ones.
struct open_controls {
    uint64_t hash;
    size_t under_way, censored_crashes, censored_others;
};

struct runner {
    // The caller fills these in, and then calls runner_open.
    struct arena *arena;
    const struct trial_options *options;
    const char *const *command;
    struct bug bug;
    double deadline;
    struct reduction *reduction;
    struct store *store;
    struct journal *journal;
    struct confining confining;
    struct tools tools;

    enum runner_stop stop;
    struct error error;                  // why it is broken
    struct held_outcome *crash;          // the latest of those being kept; or NULL
    struct held_outcome *miss;           // the untouched input's latest run without one; or NULL
    const struct message *first_summary; // of the untouched input's first crash this time; or NULL
    bool is_store_behind;                // the best tree could not be put in OUT
    other_crashes others;
    size_history sizes;
    double slow_run; // the longest of the recent controls and crashes, from start to end
    size_t controls;
    struct open_controls open; // of the tree that had the latest
    struct nodes nodes;        // of the runs of trees that are known to crash

    struct oracle oracle;
    struct workers *workers;
    struct worker_slot *slots;
    uint64_t next_tag, invocation_id;
    size_t folders_made;
    struct held_outcome *unjudged; // crashes that the reduction has not yet told of
    struct bitcode_tools bitcode;
    struct opened_files opened;
    struct cache_watch cache_watch;
    struct progress progress;
};

bool runner_open(struct runner *runner, struct error *err);

// Ends the runs under way.
void runner_close(struct runner *runner);

// The best tree's sample, with the controls that its rate must allow for.
struct tally runner_tally(const struct runner *runner, struct sample sample);
