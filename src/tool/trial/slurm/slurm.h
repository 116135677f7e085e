/* slurm.h: the back end that runs each try as a batch job on a Slurm cluster.
 *
 * Orders and results go through a folder that the nodes share, and Slurm is asked only about the
 * jobs that have left no result. A submission runs at most once: whatever cuts it off, the try is
 * submitted anew under another name, so nothing that the old one still does can count.
 *
 * Jobs outlive this process. Workers opened with `resume` adopt them: a request whose tag an
 * earlier invocation submitted gets that job's outcome. */
#pragma once

#include "tool/trial/job.h"

// Whether an earlier invocation with this journal left jobs that it neither collected nor
// cancelled.
bool slurm_has_jobs_left(const char *journal);

// The shared folder is `journal` with ".slurm" added. They borrow the options. NULL on failure.
struct workers *workers_open_slurm(struct arena *arena, const struct trial_options *options,
                                   const char *journal, struct progress *progress,
                                   struct error *err);
