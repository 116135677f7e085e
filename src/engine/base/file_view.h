/* file_view.h: lets the command stand between the engine and the file system.
 *
 * Every file that an examination reads is opened through file.h. While a view is set it answers
 * instead, so it can record what was read, or supply another machine's files.
 *
 * Threads: set it while there is only one that opens files. The library never sets it. */
#pragma once

#include "engine/base/error.h"

// Has file_open's contract.
typedef int file_view(const char *root, const char *path, struct error *err);

// NULL for this machine's files.
void file_view_set(file_view *view);

// Opens one of this machine's files, whatever view is set; but none in /proc or /sys.
file_view file_open_real;
