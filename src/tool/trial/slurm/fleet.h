/* fleet.h: the batch jobs of one back end, and what is known of each. The back end's files share
 * it: fleet.c keeps the list, sending.c submits, watching.c follows, and slurm.c hands back. */
#pragma once

#include "engine/base/map.h"
#include "tool/support/progress.h"
#include "tool/trial/slurm/fate.h"
#include "tool/trial/slurm/lease.h"
#include "tool/trial/slurm/spool.h"
#include "tool/trial/workers.h"

// What is known of one submission.
struct submission {
    const char *stem; // NULL if the try is yet to be submitted
    bool has_started, is_completed;
    double seconds_run, next_pulse_time;
    json_t *result;
    unsigned looks_since_end; // that found no result
    double end_time;
};

// One try, through all its submissions.
struct batch_job {
    struct arena arena;
    struct ticket ticket;
    bool is_claimed; // else it is an earlier invocation's, and has no request yet
    struct try_request request;
    bool has_used_folder;
    unsigned losses;
    struct submission sent;
};

struct fleet {
    struct workers workers;
    struct arena *arena;
    struct progress *progress;
    struct slurm_client client;
    struct script_context context;
    struct lease lease;
    double poll; // the usual seconds between two runs of squeue; all timeout is a multiple

    VECTOR(struct batch_job *) jobs; // oldest first
    struct map spared;               // ids of jobs that gave their outcome and end by themselves
    bool may_have_strays;            // jobs that Slurm runs, and the list lacks
    struct map said;                 // hashes of the notices that are given once

    const struct message *failure; // once there is one, nothing more is submitted
    bool has_told_error;

    bool has_been_accepted;
    unsigned refusals, silences; // of sbatch and of squeue, in a row
    double next_sending, next_asking, asking_gap;
};

struct batch_job *fleet_add(struct fleet *fleet);
// Takes it off the list and frees it. Its files go too, unless they are `kept`.
void fleet_drop(struct fleet *fleet, struct batch_job *job, bool kept);

// Forgets the job's submission, so that the try is yet to be submitted.
void job_withdraw(struct batch_job *job);

// Withdraws it with a word on why, or breaks if the try has no chances left. `node` may be empty.
void fleet_lose(struct fleet *fleet, struct batch_job *job, struct loss loss, const char *node);

// Submits nothing more, and withdraws the job, which may be NULL. Those that run may still finish.
void fleet_break(struct fleet *fleet, struct batch_job *job, const struct message *why);

// Cancels the jobs for which `is_chosen` holds, and drops them. With `for_resume`, it keeps the
// files of those from which a later invocation can learn.
typedef bool job_filter(const struct batch_job *job, const void *context);
void fleet_cancel(struct fleet *fleet, job_filter *is_chosen, const void *context, bool for_resume);
job_filter every_job;

// Says it, unless something was said under this key before. A NULL key is always new.
void fleet_say(struct fleet *fleet, const char *key, const char *format, ...) PRINTF_LIKE(3, 4);

// Submits the tries that wait for it, until the deadline has passed.
void fleet_send(struct fleet *fleet, double deadline);

// Reads the results that have come.
void fleet_collect(struct fleet *fleet);
// True if the job has run longer since its pulse was last read.
bool job_read_pulse(struct batch_job *job);
bool job_has_answer(const struct batch_job *job);

// Asks Slurm about the jobs, acts on what it says, and cancels strays.
void fleet_ask(struct fleet *fleet);
// Brings the next asking forward, as news is likely.
void fleet_ask_soon(struct fleet *fleet);
