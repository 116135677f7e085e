/* input.h: reads a folder, or one file, into memory. Nothing there is ever written to.
 *
 * A symbolic link to something inside is made relative. One to something outside is made absolute,
 * and what it leads to is not read, so that no result can hold a copy of it. */
#pragma once

#include "engine/base/error.h"
#include "tool/commands/reduce/text/file_tree.h"

enum { MAX_INPUT_FILES = 500000, MAX_INPUT_DEPTH = 100 };
#define MAX_INPUT_SIZE (UINT64_C(4) << 30)

struct input {
    const char *root; // the real path of the folder, or of the one that holds the file
    const char *file; // the name of the file; NULL for a folder
    struct file_tree
        tree;           // sorted by path within each folder; its contents last as long as the arena
    text_list left_out; // a path and why, for each
};

bool input_read(struct arena *arena, const char *path, struct input *input, struct error *err);
