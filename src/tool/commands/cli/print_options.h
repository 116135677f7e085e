/* print_options.h: --print, --thread and --frame. */
#pragma once

#include "tool/commands/cli/command.h"
#include "tool/explain/examine.h"

// For a struct print_options.
extern const struct command_option print_options[];

// Exits if a thread or a frame was chosen, and nothing to print there.
void print_options_check(const struct command *command, const struct print_options *options);
