#include "engine/elf/content.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/elf/inflate.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

enum {
    BLOCK = 32 << 10,
    SKIP_BLOCKS = 8,        // inflated at a time into a window that stays in the cache
    CHECKPOINT_BLOCKS = 32, // at least this far apart
    MAX_CHECKPOINTS = 128,
    LONGEST_RUN = 1 << 12,
    STRING_LIMIT = 1 << 20,
};
static const uint64_t inflated_size_limit = UINT64_C(16) << 30;

// Positions are counted in blocks.
struct lazy_stream {
    struct arena *arena;
    struct inflater inflater;
    size_t position, block_count, checkpoint_interval;
    size_t damaged_from; // block_count while all is well
    bool *loaded;
    uint8_t *window;
    void *checkpoints[MAX_CHECKPOINTS + 1];
};

static struct content start_stream(struct arena *arena, enum packing packing, struct cursor packed,
                                   uint64_t size)
{
    struct content damaged = {.damaged = true};
    if (packed.failed || size > inflated_size_limit)
        return damaged;
    size_t blocks = align_up(size, BLOCK) / BLOCK;
    struct lazy_stream *stream = arena_new(arena, struct lazy_stream);
    uint8_t *plain = arena_alloc(arena, size);
    bool *loaded = arena_array(arena, bool, blocks);
    if (!stream || !plain || !loaded ||
        !inflater_start(&stream->inflater, arena, packing,
                        (struct bytes){packed.pos, cursor_left(&packed)}))
        return damaged;
    stream->arena = arena;
    stream->loaded = loaded;
    stream->block_count = stream->damaged_from = blocks;
    stream->checkpoint_interval = max_u64(CHECKPOINT_BLOCKS, blocks / MAX_CHECKPOINTS + 1);
    if (stream->inflater.state_size && blocks > SKIP_BLOCKS)
        stream->window = arena_alloc(arena, (size_t)SKIP_BLOCKS * BLOCK);
    return (struct content){.whole = {plain, size}, .stream = stream};
}

static struct content open_section(struct arena *arena, const struct elf *elf,
                                   const struct elf_section *section)
{
    struct bytes stored = elf_section_bytes(elf, section);
    struct cursor c = cursor_over(stored);
    if (section->type == SHT_NOBITS)
        return (struct content){0};
    if (section->flags & SHF_COMPRESSED) {
        uint32_t type = (uint32_t)cursor_uint(&c, elf->word_size);
        uint64_t size = cursor_uint(&c, elf->word_size);
        cursor_take(&c, elf->word_size); // the alignment
        if (type != ELFCOMPRESS_ZLIB && type != ELFCOMPRESS_ZSTD)
            return (struct content){.damaged = true};
        return start_stream(arena, type == ELFCOMPRESS_ZLIB ? PACKED_ZLIB : PACKED_ZSTD, c, size);
    }
    if (text_starts_with(section->name, ".zdebug") &&
        bytes_equal(cursor_bytes(&c, 4), (struct bytes){(const uint8_t *)"ZLIB", 4})) {
        uint64_t size = __builtin_bswap64(cursor_u64(&c));
        return start_stream(arena, PACKED_ZLIB, c, size);
    }
    return (struct content){.whole = stored, .damaged = stored.size < section->size};
}

static bool is_named(const struct elf_section *section, const char *name)
{
    return text_equal(section->name, name) ||
           (text_starts_with(section->name, ".zdebug") && text_equal(section->name + 2, name + 1));
}

struct content content_of_section(struct arena *arena, const struct elf *elf, const char *name)
{
    const struct elf_section *first = NULL;
    size_t count = 0;
    for (size_t i = elf->section_count; i-- > 0;) {
        if (is_named(&elf->sections[i], name)) {
            first = &elf->sections[i];
            count++;
        }
    }
    if (count <= 1 || elf->type != ET_REL)
        return first ? open_section(arena, elf, first) : (struct content){0};

    // A .dwo file has a section of one name for each type unit. Join them as a linker would.
    struct writer joined = writer_to_arena(arena);
    for (size_t i = 0; i < elf->section_count && joined.length / 64 < elf->bytes.size; i++) {
        if (is_named(&elf->sections[i], name)) {
            SCRATCH_ARENA(scratch);
            struct content part = open_section(&scratch, elf, &elf->sections[i]);
            struct bytes plain = content_load(&part, 0, elf->bytes.size * 64);
            writer_put(&joined, (const char *)plain.data, plain.size);
        }
    }
    return (struct content){.whole = {(const uint8_t *)joined.data, joined.length}};
}

// Moves to the nearest checkpoint before `block`, if that is nearer than where the stream is.
static void seek_checkpoint(struct lazy_stream *stream, size_t block)
{
    size_t index = block / stream->checkpoint_interval;
    while (index > 0 && !stream->checkpoints[index])
        index--;
    size_t position = index * stream->checkpoint_interval;
    if (stream->checkpoints[index] && (stream->position > block || stream->position < position)) {
        memcpy(stream->inflater.state, stream->checkpoints[index], stream->inflater.state_size);
        stream->position = position;
    }
}

// Runs the stream some way towards `end`, keeping the bytes or not.
static void advance(struct content *content, size_t end, bool keep)
{
    struct lazy_stream *stream = content->stream;
    size_t start = stream->position, interval = stream->checkpoint_interval;
    void **checkpoint = &stream->checkpoints[start / interval];
    if (stream->window && start % interval == 0 && !*checkpoint)
        *checkpoint =
            arena_copy(stream->arena, stream->inflater.state, stream->inflater.state_size);
    keep |= !stream->checkpoints[0]; // with no way back, nothing may be dropped

    end = min_u64(end, start + (keep ? LONGEST_RUN : SKIP_BLOCKS));
    end = min_u64(end, (start / interval + 1) * interval);
    size_t size = min_u64(end * BLOCK, content->whole.size) - start * BLOCK;
    uint8_t *out = keep ? (uint8_t *)content->whole.data + start * BLOCK : stream->window;
    if (!stream->inflater.produce(&stream->inflater, out, size)) {
        stream->damaged_from = start;
        stream->position = stream->block_count;
        content->damaged = true;
        return;
    }
    if (keep)
        memset(stream->loaded + start, true, end - start);
    stream->position = end;
}

struct bytes content_inflate(struct content *content, uint64_t offset, uint64_t size)
{
    struct lazy_stream *stream = content->stream;
    struct bytes wanted = bytes_clip(content->whole, offset, size);
    size_t end = wanted.size ? (offset + wanted.size - 1) / BLOCK + 1 : 0;
    for (size_t block = offset / BLOCK; block < end; block++) {
        if (stream->loaded[block])
            continue;
        // A reader that has turned back is likely to return, so what it passes is kept.
        bool turned_back = stream->position > block;
        seek_checkpoint(stream, block);
        while (!stream->loaded[block] && block < stream->damaged_from && stream->position <= block)
            advance(content, stream->position < block ? block : end,
                    stream->position == block || turned_back);
        if (!stream->loaded[block])
            return bytes_clip(wanted, 0, max_u64(block * BLOCK, offset) - offset);
    }
    return wanted;
}

const char *content_string(struct content *content, uint64_t offset)
{
    const char *text = bytes_string(content_load(content, offset, 256), 0);
    for (uint64_t size = 4096; !text && size <= STRING_LIMIT; size *= 16)
        text = bytes_string(content_load(content, offset, size), 0);
    return text;
}
