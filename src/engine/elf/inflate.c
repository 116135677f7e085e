#include "engine/elf/inflate.h"

enum { LARGEST_FEED = 1 << 30, ZLIB_HEADER = 2, USUAL_ZSTD_WINDOW = 8 << 20 };

__attribute__((unused)) static void keep_until_release(void *arena, void *allocation)
{
}

#if HAVE_ISAL
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

uint32_t checksum_crc32(struct bytes bytes)
{
    return crc32_gzip_refl(0, bytes.data, bytes.size);
}

static bool produce_zlib(struct inflater *self, uint8_t *out, size_t size)
{
    struct inflate_state *state = self->state;
    state->next_out = out;
    state->avail_out = (uint32_t)size;
    while (state->avail_out) {
        size_t left = (size_t)(self->packed.data + self->packed.size - state->next_in);
        uint32_t wanted = state->avail_out, fed = (uint32_t)min_u64(left, LARGEST_FEED);
        state->avail_in = fed;
        if (isal_inflate(state) != ISAL_DECOMP_OK ||
            (state->avail_out == wanted && state->avail_in == fed))
            return false;
    }
    self->consumed = (size_t)(state->next_in - self->packed.data);
    return true;
}

static bool start_zlib(struct inflater *inflater, struct arena *arena)
{
    struct inflate_state *state = arena_new(arena, struct inflate_state);
    if (!state || inflater->packed.size < ZLIB_HEADER)
        return false;
    isal_inflate_init(state);
    state->next_in = (uint8_t *)inflater->packed.data + ZLIB_HEADER;
    inflater->state = state;
    inflater->state_size = sizeof *state;
    return true;
}

void inflater_save(const struct inflater *inflater, void *saved)
{
    struct inflate_state *state = memcpy(saved, inflater->state, sizeof *state);
    state->next_in = (uint8_t *)(state->next_in - inflater->packed.data);
    state->next_out = NULL;
}

void inflater_resume(struct inflater *inflater, const void *saved)
{
    struct inflate_state *state = memcpy(inflater->state, saved, sizeof *state);
    inflater->consumed = min_u64((uintptr_t)state->next_in, inflater->packed.size);
    state->next_in = (uint8_t *)inflater->packed.data + inflater->consumed;
}

void inflater_enter(struct inflater *inflater, uint64_t bit, const uint8_t window[DEFLATE_WINDOW])
{
    struct inflate_state *state = inflater->state;
    isal_inflate_init(state);
    isal_inflate_set_dict(state, (uint8_t *)window, DEFLATE_WINDOW);
    inflater->consumed = bit / 8 + 1;
    state->next_in = (uint8_t *)inflater->packed.data + inflater->consumed;
    state->read_in = state->next_in[-1] >> bit % 8;
    state->read_in_length = 8 - (int)(bit % 8);
}

#else
// zlib's state holds pointers, so its `state_size` is 0 and there is nothing to copy.
void inflater_save(const struct inflater *inflater, void *saved)
{
}

void inflater_resume(struct inflater *inflater, const void *saved)
{
}

void inflater_enter(struct inflater *inflater, uint64_t bit, const uint8_t window[DEFLATE_WINDOW])
{
}

#if HAVE_Z
#include <zlib.h>

uint32_t checksum_crc32(struct bytes bytes)
{
    return (uint32_t)crc32_z(0, bytes.data, bytes.size);
}

static bool produce_zlib(struct inflater *self, uint8_t *out, size_t size)
{
    z_stream *stream = self->state;
    stream->next_out = out;
    stream->avail_out = (uInt)size;
    for (int status = Z_OK; stream->avail_out && status == Z_OK;) {
        size_t left = (size_t)(self->packed.data + self->packed.size - stream->next_in);
        stream->avail_in = (uInt)min_u64(left, LARGEST_FEED);
        status = inflate(stream, Z_NO_FLUSH);
    }
    self->consumed = (size_t)(stream->next_in - self->packed.data);
    return stream->avail_out == 0;
}

static void *allocate_for_zlib(void *arena, uInt count, uInt size)
{
    return arena_alloc_array(arena, count, size);
}

static bool start_zlib(struct inflater *inflater, struct arena *arena)
{
    z_stream *stream = inflater->state = arena_new(arena, z_stream);
    if (!stream || inflater->packed.size < ZLIB_HEADER)
        return false;
    *stream = (z_stream){
        .next_in = (Bytef *)inflater->packed.data + ZLIB_HEADER,
        .zalloc = allocate_for_zlib,
        .zfree = keep_until_release,
        .opaque = arena,
    };
    // Setting a dictionary allocates the window now rather than at the first inflate.
    return inflateInit2(stream, -MAX_WBITS) == Z_OK &&
           inflateSetDictionary(stream, (const Bytef *)"", 0) == Z_OK;
}

#else
uint32_t checksum_crc32(struct bytes bytes)
{
    uint32_t sum = UINT32_MAX;
    for (size_t i = 0; i < bytes.size; i++) {
        sum ^= bytes.data[i];
        for (int bit = 0; bit < 8; bit++)
            sum = sum >> 1 ^ (sum & 1 ? 0xedb88320 : 0);
    }
    return ~sum;
}
#endif
#endif

#if HAVE_ZSTD
#define ZSTD_STATIC_LINKING_ONLY // for a stream in memory that we own
#include <zstd.h>

static bool produce_zstd(struct inflater *self, uint8_t *out, size_t size)
{
    ZSTD_inBuffer input = {self->packed.data, self->packed.size, self->consumed};
    ZSTD_outBuffer output = {out, size, 0};
    while (output.pos < size) {
        size_t progress = input.pos + output.pos;
        if (ZSTD_isError(ZSTD_decompressStream(self->state, &output, &input)) ||
            input.pos + output.pos == progress)
            return false;
    }
    self->consumed = input.pos;
    return true;
}

static bool start_zstd(struct inflater *inflater, struct arena *arena)
{
    size_t size = ZSTD_estimateDStreamSize_fromFrame(inflater->packed.data, inflater->packed.size);
    if (ZSTD_isError(size))
        return false;
    size = max_u64(size, ZSTD_estimateDStreamSize(USUAL_ZSTD_WINDOW)); // for any later frames
    void *workspace = arena_alloc(arena, size);
    inflater->state = workspace ? ZSTD_initStaticDStream(workspace, size) : NULL;
    return inflater->state != NULL;
}
#endif

bool inflater_start(struct inflater *inflater, struct arena *arena, enum packing packing,
                    struct bytes packed)
{
    *inflater = (struct inflater){.packed = packed};
#if HAVE_ISAL || HAVE_Z
    if (packing == PACKED_ZLIB) {
        inflater->produce = produce_zlib;
        return start_zlib(inflater, arena);
    }
#endif
#if HAVE_ZSTD
    if (packing == PACKED_ZSTD) {
        inflater->produce = produce_zstd;
        return start_zstd(inflater, arena);
    }
#endif
    return false;
}

#if HAVE_LZMA
#include <lzma.h>

static void *allocate_for_xz(void *arena, size_t count, size_t size)
{
    return arena_alloc_array(arena, count, size);
}

struct bytes inflate_xz(struct arena *arena, struct bytes packed, size_t limit)
{
    SCRATCH_ARENA(scratch);
    const lzma_allocator allocator = {allocate_for_xz, keep_until_release, &scratch};
    uint8_t *plain = arena_alloc(arena, limit); // only the pages that get written cost memory
    uint64_t memory_limit = limit;
    size_t consumed = 0, size = 0;
    if (!plain || lzma_stream_buffer_decode(&memory_limit, 0, &allocator, packed.data, &consumed,
                                            packed.size, plain, &size, limit) != LZMA_OK)
        return (struct bytes){0};
    return (struct bytes){plain, size};
}

#else
struct bytes inflate_xz(struct arena *arena, struct bytes packed, size_t limit)
{
    return (struct bytes){0};
}
#endif
