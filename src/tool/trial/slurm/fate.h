/* fate.h: what Slurm's word on a job means for its try, and how to say that. */
#pragma once

#include "tool/trial/slurm/client.h"
#include "tool/trial/slurm/script.h"

enum fate { FATE_QUEUED, FATE_RUNNING, FATE_COMPLETED, FATE_LOST };

// Why a submission gave no outcome.
struct loss {
    const struct message *what;   // follows "job 12 on n1"
    unsigned submissions;         // after so many of one try, it is no use going on
    const struct message *remedy; // or NULL
};

// Those that Slurm does not tell of.
enum loss_kind { LOSS_NO_RESULT, LOSS_DAMAGED_RESULT, LOSS_UNCONFIRMED };
struct loss loss_of(enum loss_kind kind);

// `has_started` must have been known before Slurm was asked. Fills in `loss` for FATE_LOST.
enum fate fate_of(const struct slurm_job *job, bool has_started, struct loss *loss);

// Whether Slurm has nothing more to do for the job than to clean up.
bool fate_is_final(const struct slurm_job *job);

// If the job failed as its node lacks something, which another submission would not mend, says so.
bool fate_blames_setup(const struct slurm_job *job, const struct script_context *context,
                       const char *try_folder, const char *last_words, struct error *out);

// Slurm's reason why a job waits, with its meaning. NULL if it is not worth a word.
const char *fate_explain_waiting(struct arena *arena, const char *reason);
