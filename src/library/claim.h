/* claim.h: asks the runtime's `claim` hook about a signal. A hook that faults, exits or hangs is
 * abandoned, and has claimed nothing.
 *
 * Signals: safe. */
#pragma once

#include "inquest.h"

#include <signal.h>
#include <stdbool.h>

bool claim_ask(const struct inquest_options *options, siginfo_t *info, void *context);

// Returns only if the thread is not in the hook, or was not at `context` if that is not NULL.
void claim_abandon(const void *context);

// For a hook that is leaving by longjmp.
void claim_end(void);
