/* opened.h: notices which files of a mirror a command opens.
 *
 * It has two witnesses, since each can fail: inotify has limits and sees only this machine, and
 * times of access are not kept everywhere. The answer is only a guess for the search to test.
 * A zeroed struct is ready. */
#pragma once

#include "engine/base/map.h"
#include "tool/commands/reduce/text/file_tree.h"

struct opened_files {
    struct arena arena;
    int fd;             // of inotify, or 0
    struct map folders; // by watch: their paths in the tree
    struct map paths;   // by their hash
};

// Call these before and after a run in the folder, which holds the tree.
void opened_watch(struct opened_files *opened, const char *folder, const struct file_tree *tree);
void opened_collect(struct opened_files *opened, const char *folder, const struct file_tree *tree);

// True for every file if none was seen to be opened.
bool opened_holds(const struct opened_files *opened, const char *path);

// Stops watching, and keeps what was seen.
void opened_stop(struct opened_files *opened);
