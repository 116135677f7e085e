// Each compression library behind the same three calls. A file may hold several streams in a row.
//
// libarchive's raw reader would not do: it drops the last block of a cut file, checks no gzip
// checksum, puts no limit on xz's memory and does not know bare zlib.
#include "tool/support/must.h"
#include "tool/target/dump/stream.h"

#define ZLIB_CONST
#include <lz4frame.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#define CODEC(its_name, library)                                                                   \
    {                                                                                              \
        .name = (its_name), .begin = library##_begin, .decode = library##_decode,                  \
        .end = library##_end                                                                       \
    }

enum { XZ_MEMORY_LIMIT = 128 << 20 }; // zstd's own default limit is the same

enum decoder_status { WANTS_MORE, FINISHED, CORRUPT, WINDOW_TOO_LARGE };

// One call's buffers. The call sets each size to how much it used.
struct codec_step {
    struct bytes in;
    uint8_t *out;
    size_t out_size;
};

union decoder_state {
    z_stream zlib;
    lzma_stream xz;
    ZSTD_DStream *zstd;
    LZ4F_dctx *lz4;
};

struct codec {
    const char *name;
    bool (*begin)(union decoder_state *state);
    enum decoder_status (*decode)(union decoder_state *state, struct codec_step *step);
    void (*end)(union decoder_state *state);
};

struct decompressor {
    struct stream stream;
    const struct codec *codec; // NULL between streams and after the last
    union decoder_state state;
};

static bool zlib_begin(union decoder_state *state)
{
    enum { EITHER_HEADER = 32 };
    state->zlib = (z_stream){0};
    return inflateInit2(&state->zlib, MAX_WBITS + EITHER_HEADER) == Z_OK;
}

static enum decoder_status zlib_decode(union decoder_state *state, struct codec_step *step)
{
    z_stream *z = &state->zlib;
    z->next_in = step->in.data;
    z->avail_in = (uInt)step->in.size;
    z->next_out = step->out;
    z->avail_out = (uInt)step->out_size;
    int result = inflate(z, Z_NO_FLUSH);
    step->in.size -= z->avail_in;
    step->out_size -= z->avail_out;
    if (result == Z_STREAM_END)
        return FINISHED;
    return result == Z_OK || result == Z_BUF_ERROR ? WANTS_MORE : CORRUPT;
}

static void zlib_end(union decoder_state *state)
{
    inflateEnd(&state->zlib);
}

static bool xz_begin(union decoder_state *state)
{
    state->xz = (lzma_stream)LZMA_STREAM_INIT;
    return lzma_stream_decoder(&state->xz, XZ_MEMORY_LIMIT, 0) == LZMA_OK;
}

static enum decoder_status xz_decode(union decoder_state *state, struct codec_step *step)
{
    lzma_stream *xz = &state->xz;
    xz->next_in = step->in.data;
    xz->avail_in = step->in.size;
    xz->next_out = step->out;
    xz->avail_out = step->out_size;
    lzma_ret result = lzma_code(xz, LZMA_RUN);
    step->in.size -= xz->avail_in;
    step->out_size -= xz->avail_out;
    if (result == LZMA_MEMLIMIT_ERROR)
        return WINDOW_TOO_LARGE;
    if (result == LZMA_STREAM_END)
        return FINISHED;
    return result == LZMA_OK || result == LZMA_BUF_ERROR ? WANTS_MORE : CORRUPT;
}

static void xz_end(union decoder_state *state)
{
    lzma_end(&state->xz);
}

static bool zstd_begin(union decoder_state *state)
{
    state->zstd = ZSTD_createDStream();
    return state->zstd != NULL;
}

static enum decoder_status zstd_decode(union decoder_state *state, struct codec_step *step)
{
    ZSTD_inBuffer in = {.src = step->in.data, .size = step->in.size};
    ZSTD_outBuffer out = {.dst = step->out, .size = step->out_size};
    size_t result = ZSTD_decompressStream(state->zstd, &out, &in);
    step->in.size = in.pos;
    step->out_size = out.pos;
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
        return WINDOW_TOO_LARGE;
    return ZSTD_isError(result) ? CORRUPT : result == 0 ? FINISHED : WANTS_MORE;
}

static void zstd_end(union decoder_state *state)
{
    ZSTD_freeDStream(state->zstd);
}

static bool lz4_begin(union decoder_state *state)
{
    return !LZ4F_isError(LZ4F_createDecompressionContext(&state->lz4, LZ4F_VERSION));
}

static enum decoder_status lz4_decode(union decoder_state *state, struct codec_step *step)
{
    size_t result = LZ4F_decompress(state->lz4, step->out, &step->out_size, step->in.data,
                                    &step->in.size, NULL);
    return LZ4F_isError(result) ? CORRUPT : result == 0 ? FINISHED : WANTS_MORE;
}

static void lz4_end(union decoder_state *state)
{
    LZ4F_freeDecompressionContext(state->lz4);
}

static const struct codec *codec_by_magic(struct stream *source)
{
    static const struct codec gzip = CODEC("gzip", zlib), xz = CODEC("xz", xz);
    static const struct codec zstd = CODEC("zstd", zstd), lz4 = CODEC("lz4", lz4);
    static const struct {
        const struct codec *codec;
        const char *magic;
    } magics[] = {
        {&gzip, "\x1f\x8b"},         //
        {&gzip, "\x78\x9c"},         // bare zlib, in old apport reports
        {&xz, "\xfd\x37zXZ"},        //
        {&zstd, "\x28\xb5\x2f\xfd"}, //
        {&zstd, "\x50\x2a\x4d\x18"}, // pzstd begins with a skippable frame
        {&lz4, "\x04\x22\x4d\x18"},
    };
    for (size_t i = 0; i < COUNT(magics); i++)
        if (stream_starts_with(source, magics[i].magic))
            return magics[i].codec;
    return NULL;
}

static bool begin_next_stream(struct decompressor *self)
{
    self->codec = codec_by_magic(self->stream.source);
    return self->codec && must(self->codec->begin(&self->state));
}

static void end_stream(struct stream *stream)
{
    struct decompressor *self = CONTAINER_OF(stream, struct decompressor, stream);
    if (self->codec)
        self->codec->end(&self->state);
    self->codec = NULL;
}

static const struct message *describe_damage(struct arena *arena, const char *codec,
                                             enum decoder_status outcome)
{
    if (outcome == WANTS_MORE)
        return MESSAGE(arena, "packed-data-truncated", "its {codec:word} data is truncated", codec);
    if (outcome == CORRUPT)
        return MESSAGE(arena, "packed-data-corrupt", "its {codec:word} data is corrupt", codec);
    return MESSAGE(arena, "packed-window-too-large",
                   "its {codec:word} data needs over 128 MiB to unpack; unpack it first", codec);
}

static size_t produce(struct stream *stream, uint8_t *out, size_t size)
{
    struct decompressor *self = CONTAINER_OF(stream, struct decompressor, stream);
    while (!stream->damage && (self->codec || begin_next_stream(self))) {
        struct codec_step step = {
            .in = stream_peek(stream->source, 1), .out = out, .out_size = size};
        enum decoder_status outcome = self->codec->decode(&self->state, &step);
        stream_skip(stream->source, step.in.size);
        if (outcome == FINISHED)
            end_stream(stream);
        else if (outcome != WANTS_MORE || (step.in.size == 0 && step.out_size == 0))
            stream->damage = describe_damage(stream->arena, self->codec->name, outcome);
        if (step.out_size)
            return step.out_size;
    }
    return 0;
}

struct stream *stream_decompress(struct stream *source)
{
    if (!codec_by_magic(source))
        return NULL;
    struct decompressor *self = must(arena_new(source->arena, struct decompressor));
    self->stream.produce = produce;
    self->stream.release = end_stream;
    self->stream.source = source;
    self->stream.arena = source->arena;
    return &self->stream;
}
