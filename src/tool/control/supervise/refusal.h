/* refusal.h: reports on programs that the kernel or the dynamic loader would not start. */
#pragma once

#include "tool/control/supervise/session.h"

// The process of this stopped task is exiting with `status`, perhaps from inside the loader.
void refusal_at_exit(struct tracing *session, const struct task *task, int status);

// The command's own exec has failed.
void refusal_of_command(struct tracing *session, const struct launch_failure *failure);
