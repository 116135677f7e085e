/* path.h: joins, compares and resolves the paths that a user gives.
 *
 * For a path that came from a target, see engine/base/file.h. */
#pragma once

#include "engine/base/arena.h"

#include <sys/stat.h>

// What follows `folder` and its slash in the path: "" for the folder itself, NULL if it is outside.
const char *path_within(const char *folder, const char *path);

// Absolute, and without links, "." or "..". Its last parts need not exist. NULL on failure.
const char *path_resolve(struct arena *arena, const char *path);

// One of the two may be "".
const char *path_join(struct arena *arena, const char *folder, const char *name);

// Of an open file; 0 if it cannot be told.
uint64_t file_size_of(int fd);

bool is_same_file(const struct stat *a, const struct stat *b);

// Whether the path leads to that very file, or to the same one as the other path.
bool path_leads_to(const char *path, const struct stat *file);
bool paths_lead_to_same_file(const char *a, const char *b);
