/* inflate.h: the decompression libraries behind one stream, with their memory from an arena.
 *
 * libinquest may be built without any of them; what it then cannot inflate fails to start.
 *
 * Signals: safe. */
#pragma once

#include "engine/base/arena.h"
#include "engine/base/cursor.h"

enum packing { PACKED_ZLIB, PACKED_ZSTD };

struct inflater {
    // Produces the next `size` bytes, at most 1 GiB. False if the stream is damaged or ends.
    bool (*produce)(struct inflater *self, uint8_t *out, size_t size);
    void *state;
    size_t state_size; // 0 unless the state can be saved
    struct bytes packed;
    size_t consumed;
};

// Takes all the memory that the stream will need. A zlib stream's checksum comes last, where a lazy
// reader never gets, so it is not read.
bool inflater_start(struct inflater *inflater, struct arena *arena, enum packing packing,
                    struct bytes packed);

// A saved state is `state_size` bytes with no pointer in them. It resumes the same stream, in any
// process that has the same build of the library.
void inflater_save(const struct inflater *inflater, void *saved);
void inflater_resume(struct inflater *inflater, const void *saved);

enum { DEFLATE_WINDOW = 32 << 10 };

// Only where the state can be saved. Starts afresh at a bit of the packed bytes, as if a block of
// the stream began there and `window` had come before it.
void inflater_enter(struct inflater *inflater, uint64_t bit, const uint8_t window[DEFLATE_WINDOW]);

// The checksum that .gnu_debuglink holds.
uint32_t checksum_crc32(struct bytes bytes);

// A whole xz stream. Empty if it is damaged or comes to more than `limit` bytes.
struct bytes inflate_xz(struct arena *arena, struct bytes packed, size_t limit);
