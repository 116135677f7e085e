/* client.h: talks to Slurm's controller, through sbatch, squeue and scancel.
 *
 * All jobs of a client bear one name, and it sees and cancels no others, even if an id has passed
 * to another job. No call waits for more than a minute, or for long after Ctrl-C. */
#pragma once

#include "engine/base/error.h"
#include "engine/base/vector.h"

struct slurm_client {
    const char *job_name;
    const char *const *options; // the user's own, for sbatch
    size_t option_count;
    uint64_t last_id;
    char cluster[64]; // where sbatch said that the jobs went; empty for the usual one
};

enum slurm_reply {
    SLURM_ACCEPTED,
    SLURM_FULL, // a limit on the number of jobs is reached
    SLURM_BUSY, // the controller is full. sbatch was ended as it retried, and may have got through
    SLURM_NO_ANSWER,   // the job may have been accepted all the same
    SLURM_UNTRACEABLE, // it was accepted, but cannot be followed; nor could another
    SLURM_REFUSED,
};

struct slurm_job {
    uint64_t id;
    const char *state, *node, *reason; // as squeue spells them; may be empty
    int exit_status;                   // of the script, once it has ended
};
typedef VECTOR(struct slurm_job) slurm_jobs;
typedef VECTOR(uint64_t) slurm_ids;

// Unless the job is accepted, the error says why.
enum slurm_reply slurm_submit(struct slurm_client *client, const char *script, uint64_t *id,
                              struct error *err);

// Lists those that ended lately too.
bool slurm_list(const struct slurm_client *client, struct arena *arena, slurm_jobs *out,
                struct error *err);

// A job that has ended already is no error.
bool slurm_cancel(const struct slurm_client *client, const slurm_ids *ids, struct error *err);
