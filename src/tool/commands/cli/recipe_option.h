/* recipe_option.h: --recipe, which all that run a command share. */
#pragma once

#include "tool/commands/cli/command.h"

extern const struct command_option recipe_option[]; // for a struct run_settings
