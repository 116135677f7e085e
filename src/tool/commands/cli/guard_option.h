/* guard_option.h: --guard, which run and the commands that repeat a command share. */
#pragma once

#include "tool/commands/cli/command.h"

// For a const char *: its modes, which add up if it is given again.
extern const struct command_option guard_option[];
