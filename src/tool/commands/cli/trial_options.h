/* trial_options.h: the options that repeat, compare and reduce share. */
#pragma once

#include "tool/commands/cli/command.h"
#include "tool/trial/job.h"

extern const struct command_option trial_options[]; // for a struct trial_options

// Those of repeat, which provoke takes too. Each describes -n in its own words.
struct repeat_options {
    size_t runs;
    bool until_crash;
    const char *core_folder; // or NULL
    struct trial_options trial;
};
extern const struct command_option repeat_options[];

// After they are parsed.
void repeat_options_settle(struct repeat_options *options, bool full);
