/* core_request.h: how `core` and `pack` are told which core to read, and where its files are. */
#pragma once

#include "tool/commands/cli/command.h"
#include "tool/explain/examine.h"

// For a struct examine_options: --exe and --sysroot.
extern const struct command_option core_options[];

// Takes [[PROGRAM] CORE], in either order, and checks the files that the options name. Without
// operands it takes standard input or finds the newest core. Returns the core's path, or NULL.
const char *choose_core(const struct command *command, struct arena *arena, int count,
                        char **operands, struct examine_options *examine, struct error *err);
