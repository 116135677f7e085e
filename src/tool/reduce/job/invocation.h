/* invocation.h: fits the user's command to a copy of the input, and finds the files it names. */
#pragma once

#include "tool/reduce/job/input.h"

// Paths into the input become relative to its top, so that the command reads and writes the copy.
// Relative paths to things outside it become absolute. The result ends with NULL.
const char **invocation_fit(struct arena *arena, const struct input *input,
                            const char *const *command);

// Likewise for the paths in a line of shell.
const char *invocation_fit_text(struct arena *arena, const struct input *input, const char *text);

// Marks the files that the command names, so that they keep their paths. A program that lies in
// the tree is kept as it is. With `reads_script`, the files that the program's text names count.
void invocation_mark(struct arena *arena, struct file_tree *tree, const char *const *command,
                     bool reads_script);

// Marks the files that a pattern matches as kept: by their path, their name, or a folder above
// them. False if it matches none.
bool keep_matching(struct file_tree *tree, const char *pattern);

// A fitted command as the user can run it in the result's folder. `guard` is as in try_settings.
const char **invocation_for_result(struct arena *arena, const char *const *command,
                                   const char *folder, const char *guard);
