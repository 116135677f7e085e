/* folder.h: opens, makes and removes folders. */
#pragma once

#include "engine/base/arena.h"
#include "engine/base/error.h"

#include <dirent.h>

// As opendir. With a root, the path and its symbolic links resolve inside that folder.
DIR *folder_open(const char *root, const char *path);

// Adds the names in a folder, but "." and "..", in no order. Sets errno if it cannot be read.
bool folder_list(struct arena *arena, const char *path, text_list *names);

// Makes the folder and any missing parents, for their owner alone. It is held to create.h's rule.
bool folder_make(const char *path, struct error *err);

// A new private folder under TMPDIR, by its absolute path. NULL on failure.
const char *folder_make_temporary(struct arena *arena, struct error *err);

// Removes a folder with all that it holds, read-only parts too. It follows no symbolic link and
// enters no other mount. False if something is left.
bool folder_remove(const char *path);

// Likewise, but leaves the folder itself, for its owner alone.
bool folder_empty(const char *path);
