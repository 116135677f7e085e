/* verdict.h: whether a process has crashed, and at which fault.
 *
 * A fault that is still open when the process ends is its crash, and the oldest wins. One that was
 * survived counts only where the ending points back at it. A process is reported at most once.
 *
 * Each function takes a task that is at a stop. */
#pragma once

#include "tool/control/supervise/session.h"

// The process is about to end with this wait status, and could still be kept from it.
// Returns whether that is a crash, which has now been reported.
bool verdict_before_end(struct tracing *session, struct task *task, int status);

// The process is ending, of a crash or of anything else.
void verdict_at_end(struct tracing *session, struct task *task, int status);

// The task keeps taking one fault.
void verdict_at_spin(struct tracing *session, struct task *task);

// A handler is about to exec, which will wipe the evidence; and then the exec has succeeded.
void verdict_before_exec(struct tracing *session, struct task *task);
void verdict_after_exec(struct tracing *session, struct task *task);

// A tracer wants the process, as when a crash handler calls in a debugger. Its tasks are stopped.
void verdict_before_release(struct tracing *session, struct process *process);

// Time is up, and all tasks have been stopped.
void verdict_at_timeout(struct tracing *session, struct process *process);

// The command has ended, and this process lives on.
void verdict_on_leftover(struct tracing *session, struct process *process);

// The command has ended, perhaps without our seeing it die.
void verdict_on_command(struct tracing *session);

// The process exits with a failure: the crash if a panic ended it, or NULL. A panic that it
// survived only leaves a note.
struct report_process *verdict_on_panics(struct tracing *session, struct task *task,
                                         int exit_status);
