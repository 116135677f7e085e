/* path.h: joins, compares and resolves the paths that a user gives.
 *
 * For a path that came from a target, see engine/base/file.h. */
#pragma once

#include "engine/base/arena.h"

// What follows `folder` and its slash in the path: "" for the folder itself, NULL if it is outside.
const char *path_within(const char *folder, const char *path);

// Absolute, and without links, "." or "..". Its last parts need not exist. NULL on failure.
const char *path_resolve(struct arena *arena, const char *path);

// One of the two may be "".
const char *path_join(struct arena *arena, const char *folder, const char *name);

// Of an open file; 0 if it cannot be told.
uint64_t file_size_of(int fd);
