/* remedy.h: the next step for a module that has no debug info.
 *
 * For a file from a package, that is the command that installs its debug package. For any other,
 * it is how to rebuild it, in the words of the compiler that made it. */
#pragma once

#include "engine/base/message.h"
#include "tool/support/package.h"

// What a machine's package manager says of a file.
struct package_origin {
    struct package package; // without a name if none owns it
    bool has_debug_repository;
};

struct package_origin package_origin_of(struct arena *arena, const char *root, const char *path);

// `root` holds the machine's files, or is NULL for this one's. `elf` may be NULL. Never NULL.
const struct message *debug_info_remedy_from(struct arena *arena, const char *root,
                                             struct package_origin origin, const struct elf *elf);
