/* daemons.h: the processes that live on when the command has ended. */
#pragma once

#include "tool/control/supervise/session.h"

// While they are followed, a signal for us goes to each that has no parent in the tree.
void daemons_pass_on(struct tracing *session, const siginfo_t *info);

// At a process's end. After a command that succeeded, the first daemon to fail gives the status.
void daemons_at_end(struct tracing *session, const struct process *process, int status);

// Lets go of all that are left, and has the result say so if one is a daemon.
void daemons_release(struct tracing *session);
