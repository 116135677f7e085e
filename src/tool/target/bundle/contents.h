/* contents.h: which files, and how much of them, may cross between a machine and a bundle.
 *
 * A core can name any path, and a process maps its databases as it does its libraries. So only
 * what is recognised as code or symbols crosses, and of a source only the lines that are quoted. */
#pragma once

#include "engine/report/report.h"

// ELF, a managed assembly, or its .mdb or .pdb. Each is checked against the core before it is used.
bool contents_are_code_or_symbols(int fd);

// A perf map, a jitdump or os-release. Nothing ties these to a core.
bool path_is_description(const char *path);

// The first line of a file that the report quotes after line `number`, or NULL.
const struct report_source_line *next_quoted_line(const struct report_process *process,
                                                  const char *path, unsigned number);

// A new file with those lines at their own numbers, and every other line left empty. Returns its
// descriptor or -1.
int source_excerpt(const struct report_process *process, const char *path);
