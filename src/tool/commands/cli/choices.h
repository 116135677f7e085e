/* choices.h: the words that an option takes, for "did you mean" and for completion.
 *
 * No table lists them. They are those words of the option's help, of its value's name and of its
 * setter's complaint that the setter accepts, so they are right for as long as the setter is. */
#pragma once

#include "tool/commands/cli/command.h"

// A list that ends with NULL; empty for an option that takes any text, or a number. It tries the
// setter, so the option's target is spoiled.
const char *const *option_choices(struct arena *arena, const struct command_option *option);
