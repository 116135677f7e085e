/* stream.h: bytes that can be read only once and in order, and layers that decode them.
 *
 * A stream that cannot go on simply ends, and says why in `damage`, so its reader keeps all that
 * came before. Each layer holds a buffer of fixed size and its decoder's state.
 *
 * Memory: lives in the arena; stream_close frees what the decoders hold. */
#pragma once

#include "engine/base/cursor.h"
#include "engine/base/error.h"

enum { STREAM_BUFFER_SIZE = 256 << 10 };

struct stream {
    // Produces up to `size` bytes and returns how many; 0 only at the end.
    size_t (*produce)(struct stream *self, uint8_t *out, size_t size);
    void (*release)(struct stream *self); // or NULL
    struct stream *source;                // the layer below, or NULL
    struct arena *arena;
    const struct message *damage;
    bool ended;
    size_t start, end;
    uint8_t buffer[STREAM_BUFFER_SIZE];
};

// The descriptor stays the caller's.
struct stream *stream_from_fd(struct arena *arena, int fd);

// A layer over `source` if that begins as gzip, zlib, xz, zstd or lz4 does; otherwise NULL.
struct stream *stream_decompress(struct stream *source);

// A layer that yields the CoreDump field, if `source` begins as an apport report; otherwise NULL.
struct stream *stream_from_apport(struct stream *source);

// The next bytes, which stay unread: at least `least` of them, unless the stream ends first.
struct bytes stream_peek(struct stream *stream, size_t least);
bool stream_starts_with(struct stream *stream, const char *prefix);

// Passes over bytes that stream_peek has shown.
static inline void stream_skip(struct stream *stream, size_t size)
{
    stream->start += size;
}

// The lowest layer's damage, since that causes the others'. NULL if there is none.
const struct message *stream_damage(const struct stream *stream);

// Copies it into a spill (spill.h) until it ends or `limit` is passed. Returns the descriptor, or
// -1. Short of room, it keeps what it has and says so in *shortfall, which it otherwise leaves
// alone.
int stream_spill(struct arena *arena, struct stream *stream, uint64_t limit,
                 const struct message **shortfall, struct error *err);

// Closes every layer.
void stream_close(struct stream *stream);
