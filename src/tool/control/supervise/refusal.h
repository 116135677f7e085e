/* refusal.h: reports on programs that the kernel or the dynamic loader would not start. */
#pragma once

#include "tool/control/supervise/session.h"

// The process of this stopped task is exiting with `status`, perhaps from inside the loader, or
// after a failure that start_failures.h knows of.
void refusal_at_exit(struct tracing *session, struct task *task, int status);

// A diagnosis looks at our own files, which say nothing about a container's or a chroot's.
bool refusal_shares_our_root(int tid);

// The command's own exec has failed.
void refusal_of_command(struct tracing *session, const struct launch_failure *failure);
