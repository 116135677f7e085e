/* build_folders.h: allows for the folders that a build system has configured for a project. */
#pragma once

#include "tool/commands/reduce/text/file_tree.h"

// Marks the files that CMake wrote as generated. If the command names such a folder outside the
// tree, the tree's CMake files are kept as they are: without its rule, a program in that folder
// would not be built again, and would crash whatever became of its source.
void build_folders_mark(struct file_tree *tree, const char *const *command);

// A file outside `root` that leads the command back into it: one that the command names, or the
// build file of a folder that it names. NULL if there is none.
const char *outside_tie_to(struct arena *arena, const char *root, const char *const *command);

// Whether the text has the whole path, or one below it.
bool holds_path(struct bytes content, const char *path);
