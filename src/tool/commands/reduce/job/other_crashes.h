/* other_crashes.h: saves the crashes that a reduction meets and does not follow.
 *
 * Each signature gets a folder in OUT.inquest, with its smallest input so far and its report. */
#pragma once

#include "tool/commands/reduce/job/runner.h"

// Does nothing if a smaller input is known for it, or if there are too many others already.
bool other_crash_save(struct runner *runner, const struct tree_attempt *attempt,
                      const struct held_outcome *held, struct error *err);

// Within OUT.inquest.
const char *other_crash_folder(struct arena *arena, const char *signature);
