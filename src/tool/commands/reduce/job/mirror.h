/* mirror.h: keeps a folder of our own exactly equal to a tree, writing only what differs.
 *
 * Whatever a command has added, changed or removed since the last time is undone, so no run sees
 * another's leavings. No symbolic link is followed. A mirror starts as {.folder = ...}. */
#pragma once

#include "engine/base/error.h"
#include "engine/base/map.h"
#include "engine/base/text.h"
#include "tool/commands/reduce/text/file_tree.h"

struct mirror {
    const char *folder;
    struct arena arena;
    struct map written; // by the hash of a path
};

// Files keep their original times of change, which `make` goes by. Their times of access are set
// to the start of 1970.
bool mirror_update(struct mirror *mirror, const struct file_tree *tree, struct error *err);

// Writes a tree to a folder, and removes all else from it.
bool file_tree_write(const struct file_tree *tree, const char *folder, struct error *err);

static inline uint64_t path_key(const char *path)
{
    return hash_text(HASH_START, path);
}
