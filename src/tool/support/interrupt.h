/* interrupt.h: turns Ctrl-C, SIGTERM and SIGHUP into a flag, so a long job can stop in good order.
 *
 * They still cut short a poll. A signal that the caller's parent had ignored stays ignored. */
#pragma once

void interrupt_catch(void);

// The signal that came, or 0.
int interrupt_signal(void);

// If one came, dies of it, which tells a shell's loop or `git bisect run` to stop too.
void interrupt_pass_on(void);
