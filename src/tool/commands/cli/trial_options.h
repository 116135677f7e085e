/* trial_options.h: the options that repeat, compare and reduce share. */
#pragma once

#include "tool/commands/cli/command.h"
#include "tool/trial/job.h"

option_setter set_pattern; // const char *: an extended regular expression
option_setter set_jobs;    // size_t, from 1 to 1,000
option_setter set_slurm;   // struct slurm_options: adds words, which may be quoted as for a shell

extern const struct command_option trial_options[]; // for a struct trial_options
