/* start_failures.h: reports the failed dlopen or exec that has made a command fail.
 *
 * Such failures are routine, so one is held back until it is seen to spread: the process gives up
 * over it, its parent fails in turn without going on, and so up to the command. */
#pragma once

#include "tool/control/supervise/loader_view.h"
#include "tool/control/supervise/observer.h"

struct start_failures {
    struct observer observer; // it has no session in a run that is not watched for these
    struct loader_layout loader;
    unsigned diagnoses;
    bool has_resting_sites;
};

void start_failures_observe(struct start_failures *failures);

// The process of this stopped task is ending with this wait status.
void start_failures_at_end(struct tracing *session, struct task *task, int status);

// It is ending in its loader. The report, if a library that it opened has called a missing
// function.
struct report_process *start_failures_missing_function(struct tracing *session,
                                                       const struct task *task);
