/* build_folders.h: allows for the folders that CMake has configured for a project. */
#pragma once

#include "tool/commands/reduce/text/file_tree.h"

// Marks the files that CMake wrote as generated. If the command names such a folder outside the
// tree, the tree's CMake files are kept as they are: without its rule, a program in that folder
// would not be built again, and would crash whatever became of its source.
void build_folders_mark(struct file_tree *tree, const char *const *command);
