/* fit.h: rewrites the paths in the user's command for a copy of the input.
 *
 * Paths into the input become relative to its top, so that the command reads and writes the copy.
 * Relative paths to things outside it become absolute, unless the command builds them. */
#pragma once

#include "tool/commands/reduce/job/input.h"

// Each of `lines` points at a line of shell or at NULL, and is fitted too. Both lists end with
// NULL.
const char **fit_command(struct arena *arena, const struct input *input, const char *const *command,
                         const char **const *lines);
