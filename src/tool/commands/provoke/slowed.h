/* slowed.h: whether a try's failure is a bug's doing, or only that of the delay. */
#pragma once

#include "tool/control/recipe/log.h"
#include "tool/trial/try.h"

// The process that crashed or hung, or NULL.
const struct report_process *failed_process(const struct report *report);

// Whether we cut a transfer short in it, which may be all that went wrong.
bool try_was_spoilt(const struct try_outcome *outcome);

// Whether the program, its test or --timeout merely ran out of patience. `usual_seconds` is what a
// try takes that passes, or 0; `timeout` is the user's, or 0.
bool try_was_slowed(const struct try_outcome *outcome, double usual_seconds, double timeout);
