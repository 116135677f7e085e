/* advice.h: what to tell a user whose reduction could not start, or could go further. */
#pragma once

#include "tool/commands/reduce/answer.h"
#include "tool/commands/reduce/job/runner.h"

// Says what the untouched input did instead of crashing. Returns false.
bool explain_no_crash(const struct runner *runner, const struct input *input, struct error *err);

// Unconfined, only the command's words are fitted to the copy, and not the paths in the files that
// it reads.
void warn_of_paths_to_original(struct runner *runner, const struct input *input);

// Adds to the answer's advice.
void advise_on_result(const struct runner *runner, const struct input *input,
                      struct reduce_answer *answer);
