/* lease.h: ends the batch jobs of an inquest that is no more.
 *
 * A process of its own, the renewer, renews the file `lease` in the spool for as long as inquest
 * lives. If inquest is killed, the renewer waits a little for --resume, and then cancels the jobs.
 * If the renewer is lost too, each job finds that the lease has run out, and ends by itself. */
#pragma once

#include "tool/trial/slurm/client.h"

struct lease {
    int renewer, socket;
};

// Takes over from any earlier renewer. All waits scale with `poll`.
bool lease_take(struct lease *lease, const char *spool, double poll, struct error *err);
void lease_end(struct lease *lease);
