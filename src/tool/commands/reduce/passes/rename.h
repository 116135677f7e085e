/* rename.h: gives each of a tree's original words a short new name, everywhere at once: in code,
 * in strings, in the names of files and in the targets of links.
 *
 * A new name is never one of the original words, so whatever is left of those can be listed. */
#pragma once

#include "tool/commands/reduce/search/reduction.h"

// Unless it is `thorough`, only the names of files and those that the tree defines are tried.
void rename_words(struct reduction *reduction, const struct map *original, bool thorough);
