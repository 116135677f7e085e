/* guard_option.h: --guard, which run and the commands that repeat a command share. */
#pragma once

#include "tool/commands/cli/command.h"

option_setter set_guard; // const char *: its words, which add up if it is given again

extern const struct command_option guard_option[]; // for such a text

// TRANSITIONAL
// clang-format off
#define GUARD_OPTION(words)                                                                        \
    {"guard", 0, "[=MODES]", "stop at heap bugs; modes: before, exact, sample, budget=SIZE",       \
     set_guard, words}
// clang-format on
