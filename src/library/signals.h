/* signals.h: handing signals on to other handlers, and holding them off.
 *
 * Signals: safe. */
#pragma once

#include <signal.h>
#include <stdbool.h>

enum { FAULT_SIGNAL_COUNT = 7 };
extern const int fault_signals[FAULT_SIGNAL_COUNT];

// Blocks every signal but those. `old` may be NULL.
void signals_block_others(sigset_t *old);

bool signal_has_handler(const struct sigaction *action);
void signal_call_handler(const struct sigaction *action, siginfo_t *info, void *context);

// For a handler that is about to return: the thread then gets the same signal again, with its
// original registers, and `action` deals with it. A fault cannot be ignored.
void signal_resend(const struct sigaction *action, siginfo_t *info);

static inline bool signal_is_protection_fault(const siginfo_t *info)
{
    return info->si_signo == SIGSEGV && info->si_code == SEGV_ACCERR;
}
