/* spill.h: copies a stream into a file that has no name, and so goes away with the process.
 *
 * Blocks of zeroes become holes. The file lies in $TMPDIR, /var/tmp, /tmp or the current folder:
 * the first of them that is on a disk, since a tmpfs is memory, or else the first that will do. */
#pragma once

#include "engine/base/error.h"
#include "tool/target/dump/stream.h"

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

// Copies until the stream ends or `limit` is passed. Returns the file's descriptor, or -1.
// Short of room, it keeps what it has and says so in *shortfall, which it otherwise leaves alone.
int spill_stream(struct arena *arena, struct stream *stream, uint64_t limit, const char **shortfall,
                 struct error *err);
