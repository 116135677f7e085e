/* describe.h: puts a slice and its blame into a report. */
#pragma once

#include "tool/control/origin/blame.h"

// The result lives in `arena`, and its frames' modules are those of `process`.
struct report_origin *describe_origin(struct arena *arena, struct slice *slice, struct blame blame,
                                      const struct report_process *process);

// One that only says why there is none.
struct report_origin *describe_no_origin(struct arena *arena, const struct message *why);

const struct message *describe_failure(const struct replay_history *history);
