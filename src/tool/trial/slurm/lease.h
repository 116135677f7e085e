/* lease.h: ends the batch jobs of an inquest that is no more.
 *
 * A process of its own, the keeper, renews the file `lease` in the spool for as long as inquest
 * lives. If inquest is killed, the keeper waits a little for --resume, and then cancels the jobs.
 * If the keeper is lost too, each job finds that the lease has run out, and ends by itself. */
#pragma once

#include "tool/trial/slurm/client.h"

struct lease {
    int keeper, socket;
};

// Takes over from any earlier keeper. All waits scale with `poll`.
bool lease_take(struct lease *lease, const char *spool, double poll, struct error *err);
void lease_end(struct lease *lease);
