/* version_strings.h: the strings in a binary that look like a version, such as "LLVM 8.0.1".
 *
 * They are the only trace of a library that was linked statically. A bare number comes with the
 * name of its variable, where the file has symbols: "zlib_version = 1.2.13". */
#pragma once

#include "engine/base/vector.h"
#include "engine/elf/elf.h"

// Each once, in the file's order, and at most 2,000. They are copies in the arena.
text_list version_strings_find(struct arena *arena, const struct elf *elf);

// How surely a line of text gives a version: 0 for not at all, and more is surer.
int version_likeness(const char *text);
