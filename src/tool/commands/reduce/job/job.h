/* job.h: `inquest reduce` from start to end: reads the input, reduces it, and sums up. */
#pragma once

#include "tool/commands/reduce/answer.h"
#include "tool/commands/reduce/job/confining.h"
#include "tool/trial/job.h"

struct reduce_options {
    const char *input, *out;
    const char *const *command; // ends with NULL
    enum bug_kind bug;
    const char *other; // a line of shell whose output differs from the command's; or NULL
    bool anonymize, any_crash, any_error;
    text_list keep; // patterns
    struct permissions permissions;
    struct trial_options trial;
};

// False if there is no result at all, as when the command does not crash. Progress goes to
// standard error. The answer lives in the arena.
bool reduce_job(struct arena *arena, const struct reduce_options *options,
                struct reduce_answer *answer, struct error *err);
