/* origin_advice.h: whether `inquest why` would help with a crash. */
#pragma once

#include "engine/report/report.h"

// Whether it is of a kind that one bad value causes.
bool origin_may_be_found(const struct report_process *process);

// That, and it can be replayed, and the report does not name the culprit already.
bool origin_would_help(const struct report_process *process);

// For a report that gets its origin, and so needs no guard heap to find it.
void origin_drop_advice(struct report_process *process);
