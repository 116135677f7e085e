/* verdict_panic.h: whether a process that exits with a failure was ended by a panic.
 *
 * Go's runtime, and a Rust program's own hook, exit with the panic still on the stack. Rust's
 * runtime exits with 101 once a panic has unwound out of main. */
#pragma once

#include "tool/control/supervise/session.h"

// The crash, or NULL. A panic that the process survived only leaves a note.
struct report_process *verdict_on_panics(struct tracing *session, struct task *task,
                                         int exit_status);
