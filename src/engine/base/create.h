/* create.h: opens the files that we write: reports, journals and the like.
 *
 * They hold a program's data, so a new one is for its owner alone. And they are often written by
 * root in a folder that others can write to, so the path may not end in another user's symbolic
 * link, nor in a file that another user left in a folder such as /tmp.
 *
 * Signals: safe. */
#pragma once

#include "engine/base/file.h"

// `flags` are open(2)'s; O_CREAT and O_CLOEXEC are implied. Returns a descriptor or -1.
int file_create(const char *path, int flags, struct error *err);

// Holds a folder, or a file that a rename will replace, to the same rule. It need not exist.
bool path_check_not_planted(const char *path, struct error *err);

// Where a path leads: its last name and the folder that holds it. It must not be copied.
struct file_place {
    int folder;
    const char *name;
    bool is_descriptor; // it is a link of the kernel's, such as /proc/self/fd/1
    char text[PATH_LIMIT];
};

// Follows links by the same rule. The file need not exist. The caller closes `folder`.
bool file_place_find(const char *path, struct file_place *out, struct error *err);
