/* actions.h: the program's own actions for the fault signals, behind the library's handler.
 *
 * The program sets and reads them as if they were the kernel's. An ignored signal is left to the
 * kernel, which passes that on across exec.
 *
 * Signals: safe, but for actions_install and actions_uninstall. */
#pragma once

#include "library/sandbox.h"
#include "library/signals.h"

// With `has_claim`, the handler starts under the mask of the code that it interrupts.
void actions_install(signal_handler *handler, bool has_claim);
void actions_uninstall(void);

bool actions_are_kept(int signal);
struct kernel_action actions_get(int signal);

// As sigaction, for a signal whose action is kept.
int actions_change(int signal, const struct kernel_action *action, struct kernel_action *old);

// The action for a signal that is being delivered. It honours SA_RESETHAND.
struct kernel_action actions_take(int signal);

// Gets back in front of a default action that was set past actions_change.
void actions_reclaim(int signal);

// Under a filter that forbids sigaction, only SA_RESETHAND can bring the default action back.
void actions_before_filter(const struct bpf_program *filter);
bool actions_is_reset_on_delivery(int signal);
