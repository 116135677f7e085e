/* advice.h: what to tell a user whose reduction could not start, or could go further. */
#pragma once

#include "tool/reduce/job/runner.h"
#include "tool/reduce/job/summary.h"

// Says what the untouched input did instead of crashing. Returns false.
bool explain_no_crash(const struct runner *runner, struct error *err);

// Adds to the summary's advice.
void advise_on_result(struct arena *arena, const struct file_tree *result, struct summary *summary);
