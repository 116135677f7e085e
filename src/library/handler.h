/* handler.h: the crash handler: which signals are crashes, which thread reports, and what happens
 * afterwards. Its public part is in inquest.h.
 *
 * Signals: safe. */
#pragma once

#include <signal.h>
#include <stdbool.h>

// Does what sigaction would, but to the action that follows the report. False, with nothing done,
// if the handler is not in place for that signal.
bool handler_set_earlier(int signal, const struct sigaction *action, struct sigaction *old);
