/* archive.h: the members of a static library, in the GNU, BSD and thin forms of `ar`. */
#pragma once

#include "engine/base/cursor.h"
#include "engine/base/error.h"
#include "engine/base/vector.h"

struct archive_member {
    const char *name;
    struct bytes bytes;
};

typedef VECTOR(struct archive_member) archive_members;

bool archive_has_magic(struct bytes file);

// Leaves out the index. `path` is for messages, and is where a thin archive's members are sought.
bool archive_read(struct arena *arena, struct bytes file, const char *path, archive_members *out,
                  struct error *err);
