/* saved_core.h: the file that --save-core names.
 *
 * It is for its owner alone, and appears whole or not at all. It replaces only an empty file or an
 * earlier small core, since a whole core may be the only one. */
#pragma once

#include "tool/commands/cli/command.h"
#include "tool/commands/cli/output.h"
#include "tool/target/dump/core_pages.h"

// For a const char *.
extern const struct command_option save_core_option[];

// Fails now if it can be told that a core could not go there, or if the report goes there too.
// `path` may be NULL.
bool saved_core_check(const char *path, const struct output *output, struct error *err);

bool saved_core_write(const char *path, const struct core_pages *core, struct error *err);
