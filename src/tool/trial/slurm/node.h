/* node.h: a batch job's own work: runs one try on a node, and leaves its result in the spool.
 *
 * Slurm ends a job by signalling all its processes in no fixed order, and enforces its memory limit
 * by having one killed. So an outcome that either may have shaped is marked "unconfirmed", and
 * holds only if Slurm goes on to call the job completed. */
#pragma once

#include "tool/trial/slurm/script.h"

// Returns the job's exit status: 0 if there is a result, and otherwise an enum script_status.
int node_run(struct arena *arena, const struct batch_order *order);
