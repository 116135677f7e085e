/* tools.h: the programs, libraries and scripts outside the input that the command runs.
 *
 * Once one is another build, earlier runs say nothing of later ones, so the job can neither go on
 * nor be resumed. What is built from the input differs from run to run, and is no tool. */
#pragma once

#include "tool/trial/builds.h"
#include "tool/trial/try.h"

struct tools {
    struct builds builds;
    const char *input, *state; // real paths: of what is reduced, and of the folder for its copies
    // By builds_clock: a file that has changed since may be a run's own work. UINT64_MAX if runs
    // can write to none.
    uint64_t writable_since;
};

// False if a tool has changed since the journal's runs.
bool tools_check(const struct tools *tools, struct error *err);

// Records the tools of a run that was observed. False if one has changed, and the run must not
// count.
bool tools_add(struct tools *tools, const struct try_outcome *outcome, struct journal *journal,
               struct error *err);
