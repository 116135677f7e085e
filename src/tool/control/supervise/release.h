/* release.h: stops tracing a process, and leaves it as it would be had we never been there. */
#pragma once

#include "tool/control/supervise/session.h"

// `current` is one of its threads whose stop has been taken, or NULL; it gets no signal.
// The process and its tasks are freed.
void release_process(struct tracing *session, struct process *process, struct task *current);

void release_all(struct tracing *session);

// Leaves the process stopped, with `current` where it is or before the exit that it is making.
void release_stopped(struct tracing *session, struct task *current);

// Afterwards: collects the children that have ended, and notes the command's status. It also lets
// go of those that were slow to stop or were exiting, whose parents wait until we have seen it.
void release_collect_children(struct supervise_result *result);
