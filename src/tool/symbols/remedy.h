/* remedy.h: the next step for a module that has no debug info.
 *
 * For a file from a package, that is the command that installs its debug package. For any other,
 * it is how to rebuild it, in the words of the compiler that made it. */
#pragma once

#include "engine/elf/elf.h"

// `root` holds the machine's files, or is NULL for this one's. `elf` may be NULL. Never NULL.
const char *debug_info_remedy(struct arena *arena, const char *root, const char *module_path,
                              const struct elf *elf);
