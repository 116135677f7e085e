/* untraced.h: is a container's process 1 without ptrace: passes on signals, and collects orphans.
 */
#pragma once

#include "tool/control/supervise/supervise.h"

// Whether a seccomp filter kills whoever calls ptrace, rather than refuse the call.
bool ptrace_is_fatal(void);

// Puts the command in the place of this process.
_Noreturn void become_command(const struct supervise_options *options);

// Runs the command until it ends, or the options' delegate has a request.
void untraced_run(const struct supervise_options *options, struct supervise_result *result);

// Waits for a command that is still running.
void untraced_await(struct supervise_result *result);
