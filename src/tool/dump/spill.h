/* spill.h: copies a stream into a file that has no name, and so goes away with the process.
 *
 * Blocks of zeroes become holes. The file lies in $TMPDIR, /var/tmp, /tmp or the current folder:
 * the first of them that is on a disk, since a tmpfs is memory, or else the first that will do. */
#pragma once

#include "engine/base/error.h"
#include "tool/dump/stream.h"

// Copies until the stream ends or `limit` is passed. Returns the file's descriptor, or -1.
// Short of room, it keeps what it has and says so in *shortfall, which it otherwise leaves alone.
int spill_stream(struct arena *arena, struct stream *stream, uint64_t limit, const char **shortfall,
                 struct error *err);
