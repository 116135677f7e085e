/* job.h: how a job of many tries is run and when it must stop, whatever its question. */
#pragma once

#include "engine/base/error.h"
#include "tool/support/progress.h"
#include "tool/trial/workers.h"

struct slurm_options {
    bool enabled;
    text_list words; // for sbatch
};

struct trial_options {
    struct run_settings settings;
    size_t jobs;         // tries side by side; 0 for the usual number
    size_t max_runs;     // for the whole job, or 0
    double max_time;     // seconds for the whole job, or 0
    bool resume;         // go on from the journal
    const char *journal; // its path; NULL for the usual place
    struct slurm_options slurm;
};

// The workers that the options ask for. They borrow the options, and clear the progress line before
// they say anything. `journal` is the open journal's path, or NULL. NULL on failure.
struct workers *trial_open_workers(struct arena *arena, const struct trial_options *options,
                                   const char *journal, struct progress *progress,
                                   struct error *err);

// The options that say where tries run, spelled as below; empty for this machine.
const char *trial_place_spell(struct arena *arena, const struct trial_options *options);

// The options that change what a try does, as words for a shell, each after a space. They belong
// in any command that is suggested next.
const char *try_settings_spell(struct arena *arena, const struct run_settings *settings);

// The same for a journal's identity, in which what a recipe holds counts too.
const char *try_settings_identity(struct arena *arena, const struct run_settings *settings);
