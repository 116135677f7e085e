/* old_file.h: decides whether the file that -o names may be replaced.
 *
 * An empty file may, and so may an earlier answer, which is known by an extended attribute or by
 * its JSON. Any other is kept if it is a program, a library, a script or a core; if it is standard
 * input, or the command line names it again; or if anyone opens or writes it while the command
 * runs. The kernel tells of that, so it holds under every name, and for every process. */
#pragma once

#include "engine/base/error.h"

#include <sys/stat.h>

struct old_file {
    const char *path;
    struct stat status; // zeroed if there was none
    int watch;          // an inotify descriptor, or -1
};

// Call it before the command's work. It fails if the file must be kept.
bool old_file_watch(struct old_file *file, const char *path, struct error *err);

// Call it after the work, with the path that now leads to the file.
bool old_file_check_unused(const struct old_file *file, const char *path, struct error *err);

void old_file_release(struct old_file *file);

// Has a later command know the file, as it is now, for an answer.
void old_file_mark_as_answer(const char *path);
