/* spill.h: a temporary file that has no name, and so goes away with the process.
 *
 * Blocks of zeroes become holes. The file lies in $TMPDIR, /var/tmp, /tmp or the current folder:
 * the first of them that is on a disk, since a tmpfs is memory, or else the first that will do. */
#pragma once

#include "engine/base/cursor.h"
#include "engine/base/error.h"

struct spill {
    int fd;
    const char *folder;
    uint64_t size;       // raise it to leave a hole
    uint64_t room;       // how much more may be written, holes apart
    uint64_t size_limit; // ulimit -f, past which a write would kill us
};

bool spill_open(struct spill *spill, struct error *err);

// Returns 0 or an errno. A hole at the end is made only by ftruncate.
int spill_append(struct spill *spill, struct bytes bytes);

// For the errno of a failure to write it.
const struct message *spill_problem(struct arena *arena, const struct spill *spill, int code);
