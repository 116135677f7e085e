/* file_tree.h: a project in memory: its files, each with a path relative to the top.
 *
 * A tree is never changed once it is made. A variant is a new tree that shares the contents it
 * did not touch, so making one costs only what differs. */
#pragma once

#include "engine/base/cursor.h"
#include "engine/base/vector.h"

#include <sys/types.h>
#include <time.h>

enum tree_file_kind {
    FILE_TEXT,
    FILE_BITCODE, // held as its disassembly, and assembled when it is written
    FILE_BINARY,
    FILE_LINK,   // the content is its target
    FILE_FOLDER, // one that must exist even if it is empty
};

struct tree_file {
    const char *path;
    struct bytes content;
    uint64_t hash; // of the content
    enum tree_file_kind kind;
    mode_t mode;
    struct timespec modified; // of the original; zero once the content has changed
    bool named;               // by the command, so the path stays
    bool is_program;          // that the command runs
    bool kept;                // stays as it is
    bool generated;           // by a build system, so it stays or goes whole
    bool lasting;             // the content outlives every tree, so copies share it
};

struct file_tree {
    struct tree_file *items;
    size_t count, capacity;
};

void file_tree_add(struct arena *arena, struct file_tree *tree, const struct tree_file *file);

struct tree_file file_with_content(const struct tree_file *file, struct bytes content);

// A copy that needs nothing of the first but its lasting contents.
struct file_tree file_tree_copy(struct arena *arena, const struct file_tree *tree);

size_t file_tree_size(const struct file_tree *tree);

// Equal for trees with the same paths and contents, in any order.
uint64_t file_tree_hash(const struct file_tree *tree);

static inline bool file_is_text(const struct tree_file *file)
{
    return file->kind == FILE_TEXT || file->kind == FILE_BITCODE;
}

static inline bool file_leads_outside(const struct tree_file *file)
{
    return file->kind == FILE_LINK && file->content.size > 0 && file->content.data[0] == '/';
}

static inline bool file_must_stay(const struct tree_file *file)
{
    return file->named || file->kept;
}
