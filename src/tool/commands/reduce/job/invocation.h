/* invocation.h: finds the files that the user's command names, and spells it for the result. */
#pragma once

#include "tool/commands/reduce/job/input.h"

// What may part two paths within one word of a command.
extern const char word_separators[];

// Marks the files that the command names, so that they keep their paths. A program that lies in
// the tree is kept as it is. With `reads_script`, the files that the program's text names count.
void invocation_mark(struct arena *arena, struct file_tree *tree, const char *const *command,
                     bool reads_script);

// Marks the files that a pattern matches as kept: by their path, their name, or a folder above
// them. False if it matches none.
bool keep_matching(struct file_tree *tree, const char *pattern);

// A fitted command as the user can run it in the result's folder. `guard` is as in run_settings.
text_list invocation_for_result(struct arena *arena, const char *const *command, const char *folder,
                                const char *guard);
