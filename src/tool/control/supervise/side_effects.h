/* side_effects.h: owns up to what tracing may have changed, should the command then fail. */
#pragma once

#include "tool/control/supervise/session.h"

// After any stop, for a wait that could not be made again, or was and has timed out.
void side_effects_after_wait(struct tracing *session, struct task *task);

// The task's process ends with this wait status.
void side_effects_at_end(struct tracing *session, const struct task *task, int status);

// Another tracer is about to get the process.
void side_effects_at_hand_over(struct tracing *session, const struct process *process);

// `how` says which process is no longer traced, and why.
void side_effects_at_let_go(struct tracing *session, const struct message *how,
                            const struct message *remedy);
