/* exit_gate.h: makes every thread wait in the kernel if it tries to exit, abort, exec or fork.
 *
 * It is a seccomp filter whose listener never answers, so it holds whatever signals are blocked.
 * It cannot be opened again, and is only for a process that will die of a signal.
 *
 * Signals: safe. */
#pragma once

#include <stdbool.h>

// Does nothing before Linux 5.7, or where another filter forbids it. To learn whether an unknown
// filter does takes a fork, which is done only if the gate `is_needed`.
void exit_gate_close(bool is_needed);

// Then libc's sigaction may wait for ever on SIGABRT, and signal_swap_action is the way through.
bool exit_gate_is_closed(void);
