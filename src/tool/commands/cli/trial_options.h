/* trial_options.h: the options that repeat, compare and reduce share. */
#pragma once

#include "tool/commands/cli/command.h"
#include "tool/trial/job.h"

extern const struct command_option trial_options[]; // for a struct trial_options
