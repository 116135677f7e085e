/* create.h: opens the files that we write: reports, journals and the like.
 *
 * They hold a program's data, so a new one is for its owner alone. And they are often written by
 * root in a folder that others can write to, so the path may not end in another user's symbolic
 * link, nor in a file that another user left in a folder such as /tmp.
 *
 * Signals: safe. */
#pragma once

#include "engine/base/error.h"

// `flags` are open(2)'s; O_CREAT and O_CLOEXEC are implied. Returns a descriptor or -1.
int file_create(const char *path, int flags, struct error *err);

// Holds a folder, or a file that a rename will replace, to the same rule. It need not exist.
bool path_check_not_planted(const char *path, struct error *err);
