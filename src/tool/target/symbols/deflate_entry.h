/* deflate_entry.h: true bytes from the middle of a deflate stream, without those before them.
 *
 * A block may copy from the 32 KiB before it, which are not known. So it is inflated twice, after
 * a made-up window of all 0 and after one of all 255. A byte that comes out the same both times was
 * not copied from there, and once a whole window is the same, so is all that follows. Debug info's
 * entries get there within a megabyte or two; its strings never do. */
#pragma once

#include "engine/elf/inflate.h"

struct deflate_entry {
    struct inflater inflater, twin;
    uint8_t *buffers;
};

// False unless the inflater of `packed` can save its state.
bool deflate_entry_start(struct deflate_entry *entry, struct arena *arena, struct bytes packed);

// Enters at the first block after `offset` of the packed bytes. On success `inflater` gives the
// stream's true bytes, though not where in the stream they lie. Adds what it inflated, at most
// `limit`, to *inflated.
bool deflate_enter(struct deflate_entry *entry, uint64_t offset, uint64_t limit,
                   uint64_t *inflated);
