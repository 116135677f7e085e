#include "engine/elf/content.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"

#include <stdatomic.h>
#include <sys/mman.h>

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

enum {
    BLOCK = CONTENT_BLOCK,
    SKIP_BLOCKS = 8,        // inflated at a time into a window that stays in the cache
    CHECKPOINT_BLOCKS = 32, // at least this far apart
    MAX_CHECKPOINTS = 128,
    // A small section that is read here and there, as strings are, is better kept whole.
    MAX_TURNS = 2,
    SMALL_SECTION = 12 << 20,
    LONGEST_RUN = 1 << 12,
    INPUT_RELEASE = 2 << 20, // packed bytes are given back in pieces of this size
    STRING_LIMIT = 1 << 20,
    // A few kilobytes of zstd can fill the memory, and debug info is never that repetitive.
    RATIO_LIMIT = 200,
    SIZE_OF_ANY_RATIO = 64 << 20,
};
static const uint64_t inflated_size_limit = UINT64_C(16) << 30;

enum block_state { ABSENT, LOADED, ASKED_FOR };

// Positions are counted in blocks.
struct lazy_stream {
    struct inflater inflater;
    struct content_lock *lock; // or NULL; guards all that is not atomic
    size_t position, block_count;
    size_t damaged_from; // block_count while all is well
    atomic_uchar *states;
    atomic_bool keeps_all;
    bool releases_input;
    size_t turns; // how often it has had to go back

    uint8_t *window; // holds [window_start, window_end)
    size_t window_start, window_end;
    uint8_t *checkpoints; // a state of the inflater for each interval that has been reached
    bool reached[MAX_CHECKPOINTS + 1];
    size_t checkpoint_interval;

    // Each may be NULL.
    struct checkpoint_store *store;
    struct block_store *blocks;
    struct content_entrance *entrance;
};

static struct content start_stream(struct arena *arena, const struct elf *elf, enum packing packing,
                                   struct cursor packed, uint64_t size)
{
    struct content damaged = {.damaged = true};
    if (packed.failed)
        return damaged;
    if (size > inflated_size_limit ||
        (size > SIZE_OF_ANY_RATIO && size / RATIO_LIMIT > cursor_left(&packed)))
        return (struct content){.damaged = true, .is_too_large = true};
    size_t blocks = align_up(size, BLOCK) / BLOCK;
    struct lazy_stream *stream = arena_new(arena, struct lazy_stream);
    uint8_t *plain = arena_alloc(arena, size);
    atomic_uchar *states = arena_array(arena, atomic_uchar, blocks);
    if (!stream || !plain || !states ||
        !inflater_start(&stream->inflater, arena, packing,
                        (struct bytes){packed.pos, cursor_left(&packed)}))
        return damaged;
    stream->states = states;
    stream->releases_input = elf->is_mapped;
    stream->block_count = stream->damaged_from = blocks;
    stream->checkpoint_interval = max_u64(CHECKPOINT_BLOCKS, blocks / MAX_CHECKPOINTS + 1);
    if (stream->inflater.state_size && blocks > SKIP_BLOCKS) {
        stream->window = arena_alloc(arena, (size_t)SKIP_BLOCKS * BLOCK);
        stream->checkpoints = arena_alloc_array(arena, blocks / stream->checkpoint_interval + 1,
                                                stream->inflater.state_size);
    }
    stream->checkpoints = stream->window ? stream->checkpoints : NULL;
    stream->keeps_all = !stream->checkpoints; // there is no way back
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
        return start_stream(arena, elf, type == ELFCOMPRESS_ZLIB ? PACKED_ZLIB : PACKED_ZSTD, c,
                            size);
    }
    if (text_starts_with(section->name, ".zdebug") &&
        bytes_equal(cursor_bytes(&c, 4), (struct bytes){(const uint8_t *)"ZLIB", 4})) {
        uint64_t size = __builtin_bswap64(cursor_u64(&c));
        return start_stream(arena, elf, PACKED_ZLIB, c, size);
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

void content_expect_all(struct content *content)
{
    if (content->stream)
        content->stream->keeps_all = true;
}

void content_share(struct content *content, struct content_lock *lock)
{
    if (content->stream)
        content->stream->lock = lock;
}

static enum block_state state_of(const struct lazy_stream *stream, size_t block)
{
    return atomic_load_explicit(&stream->states[block], memory_order_acquire);
}

static void set_state(struct lazy_stream *stream, size_t block, enum block_state state)
{
    atomic_store_explicit(&stream->states[block], state, memory_order_release);
}

static bool is_loaded(const struct lazy_stream *stream, size_t block)
{
    return state_of(stream, block) != ABSENT;
}

struct bytes content_block_asked_for(const struct content *content, size_t block)
{
    const struct lazy_stream *stream = content->stream;
    return stream && block < stream->block_count && state_of(stream, block) == ASKED_FOR
               ? bytes_clip(content->whole, block * BLOCK, BLOCK)
               : (struct bytes){0};
}

struct bytes content_checkpoints(const struct content *content, size_t *size)
{
    const struct lazy_stream *stream = content->stream;
    *size = stream ? stream->inflater.state_size : 0;
    size_t count = 0;
    while (stream && count < COUNT(stream->reached) && stream->reached[count])
        count++;
    return (struct bytes){count ? stream->checkpoints : NULL, count * *size};
}

// The library's tables are its own affair, so it is known by what it makes of the first block.
uint32_t content_fingerprint(struct content *content)
{
    SCRATCH_ARENA(scratch);
    struct lazy_stream *stream = content->stream;
    uint8_t *saved = stream ? arena_alloc(&scratch, stream->inflater.state_size) : NULL;
    if (!saved || !content_load(content, 0, 1).size)
        return 0;
    inflater_save(&stream->inflater, saved);
    return checksum_crc32((struct bytes){saved, stream->inflater.state_size});
}

void content_use_checkpoints(struct content *content, struct checkpoint_store *store)
{
    if (content->stream && content->stream->checkpoints)
        content->stream->store = store;
}

void content_use_blocks(struct content *content, struct arena *arena, struct block_store *store)
{
    struct lazy_stream *stream = content->stream;
    if (stream && !stream->window) // the stream may have to pass over what the store gave
        stream->window = arena_alloc(arena, min_u64(stream->block_count, SKIP_BLOCKS) * BLOCK);
    if (stream && stream->window)
        stream->blocks = store;
}

struct bytes content_resumable_bytes(const struct content *content)
{
    const struct lazy_stream *stream = content->stream;
    return stream && stream->checkpoints ? stream->inflater.packed : (struct bytes){0};
}

void content_use_entrance(struct content *content, struct content_entrance *entrance)
{
    if (content->stream && content->stream->checkpoints)
        content->stream->entrance = entrance;
}

static void leave_checkpoint(struct lazy_stream *stream)
{
    size_t index = stream->position / stream->checkpoint_interval;
    if (stream->checkpoints && stream->position % stream->checkpoint_interval == 0 &&
        stream->position < stream->damaged_from && !stream->reached[index]) {
        inflater_save(&stream->inflater, stream->checkpoints + index * stream->inflater.state_size);
        stream->reached[index] = true;
    }
}

// Moves to the nearest checkpoint before `block`, if that is nearer than where the stream is.
static void seek_checkpoint(struct lazy_stream *stream, size_t block)
{
    size_t interval = stream->checkpoint_interval, size = stream->inflater.state_size;
    size_t index = block / interval;
    if (!stream->checkpoints || (stream->position <= block && stream->position >= index * interval))
        return;
    leave_checkpoint(stream);
    const void *saved = NULL;
    if (!stream->reached[index] && stream->store)
        saved = stream->store->find(stream->store, index, size);
    while (!saved && index > 0 && !stream->reached[index])
        index--;
    if (stream->position > block || stream->position < index * interval) {
        inflater_resume(&stream->inflater, saved ? saved : stream->checkpoints + index * size);
        stream->position = index * interval;
    }
}

// The pages stay in the system's cache, but no longer count as this process's.
static void release_input(const struct lazy_stream *stream, size_t from, size_t to)
{
    uintptr_t packed = (uintptr_t)stream->inflater.packed.data;
    uintptr_t end = align_down(packed + to, INPUT_RELEASE);
    uintptr_t start =
        max_u64(align_down(packed + from, INPUT_RELEASE), align_up(packed, INPUT_RELEASE));
    if (stream->releases_input && start < end)
        madvise((void *)start, end - start, MADV_DONTNEED);
}

static void seek(struct lazy_stream *stream, size_t block)
{
    seek_checkpoint(stream, block);
    size_t from = stream->position;
    if (!stream->entrance || stream->keeps_all || from >= block || block >= stream->damaged_from)
        return;
    leave_checkpoint(stream);
    stream->position =
        stream->entrance->enter(stream->entrance, &stream->inflater, from * BLOCK, block * BLOCK) /
        BLOCK;
    if (stream->position != from)
        release_input(stream, 0, stream->inflater.packed.size);
}

// Runs the stream some way towards `end`, keeping the bytes or leaving them in the window.
static void advance(struct content *content, size_t end, bool keep)
{
    struct lazy_stream *stream = content->stream;
    struct inflater *inflater = &stream->inflater;
    size_t start = stream->position, interval = stream->checkpoint_interval;
    leave_checkpoint(stream);

    // Another thread may be reading a loaded block, and an inflater writes ahead of its output.
    bool loaded = is_loaded(stream, start);
    keep = (keep || stream->keeps_all) && !loaded;
    end = min_u64(end, start + (keep ? LONGEST_RUN : SKIP_BLOCKS));
    end = min_u64(min_u64(end, stream->block_count), (start / interval + 1) * interval);
    for (size_t block = start + 1; block < end; block++)
        end = is_loaded(stream, block) == loaded ? end : block;

    size_t size = min_u64(end * BLOCK, content->whole.size) - start * BLOCK;
    size_t consumed_before = inflater->consumed;
    uint8_t *out = keep ? (uint8_t *)content->whole.data + start * BLOCK : stream->window;
    stream->window_start = stream->window_end = start;
    if (!inflater->produce(inflater, out, size)) {
        stream->damaged_from = start;
        stream->position = stream->block_count;
        return;
    }
    for (size_t block = start; keep && block < end; block++)
        set_state(stream, block, LOADED);
    stream->window_end = keep ? start : end;
    stream->position = end;
    release_input(stream, consumed_before, inflater->consumed);
}

static bool can_reach(const struct lazy_stream *stream, size_t block)
{
    return block < stream->damaged_from && stream->position <= block;
}

// Where a block's bytes are for now, or NULL.
static const uint8_t *find_block(const struct content *content, size_t block)
{
    const struct lazy_stream *stream = content->stream;
    if (is_loaded(stream, block))
        return content->whole.data + block * BLOCK;
    if (block >= stream->window_start && block < stream->window_end)
        return stream->window + (block - stream->window_start) * BLOCK;
    return NULL;
}

static void acquire(struct lazy_stream *stream)
{
    if (stream->lock)
        stream->lock->acquire(stream->lock);
}

static void release(struct lazy_stream *stream)
{
    if (stream->lock)
        stream->lock->release(stream->lock);
}

static void take_from_store(struct content *content, size_t block)
{
    struct lazy_stream *stream = content->stream;
    struct bytes place = bytes_clip(content->whole, block * BLOCK, BLOCK);
    struct bytes kept = stream->blocks->find(stream->blocks, block);
    if (kept.size == place.size) {
        memcpy((uint8_t *)place.data, kept.data, kept.size);
        set_state(stream, block, LOADED);
    }
}

// Loads `block`, and what it can of the rest before `end`.
static bool load_block(struct content *content, size_t block, size_t end)
{
    struct lazy_stream *stream = content->stream;
    acquire(stream);
    if (!is_loaded(stream, block) && stream->blocks)
        take_from_store(content, block);
    // A reader that has turned back is likely to return, so what it passes on a short way is kept.
    bool turned_back = stream->position > block;
    if (!is_loaded(stream, block))
        seek(stream, block);
    stream->turns += turned_back && !is_loaded(stream, block);
    if (stream->turns > MAX_TURNS && content->whole.size <= SMALL_SECTION)
        stream->keeps_all = true;
    turned_back &= block - stream->position <= stream->checkpoint_interval;
    while (!is_loaded(stream, block) && can_reach(stream, block)) {
        if (stream->keeps_all) // long runs are the fastest
            advance(content, max_u64(end, block + SKIP_BLOCKS), true);
        else
            advance(content, stream->position < block ? block : end,
                    stream->position == block || turned_back);
    }
    if (is_loaded(stream, block))
        set_state(stream, block, ASKED_FOR);
    release(stream);
    content->damaged |= !is_loaded(stream, block);
    return is_loaded(stream, block);
}

struct bytes content_inflate(struct content *content, uint64_t offset, uint64_t size)
{
    struct bytes wanted = bytes_clip(content->whole, offset, size);
    size_t end = wanted.size ? (offset + wanted.size - 1) / BLOCK + 1 : 0;
    for (size_t block = offset / BLOCK; block < end; block++)
        if (state_of(content->stream, block) != ASKED_FOR && !load_block(content, block, end))
            return bytes_clip(wanted, 0, max_u64(block * BLOCK, offset) - offset);
    return wanted;
}

struct bytes content_read(struct content *content, uint64_t offset, uint64_t size, uint8_t *buffer)
{
    struct lazy_stream *stream = content->stream;
    if (!stream || stream->keeps_all)
        return content_load(content, offset, size);
    size = bytes_clip(content->whole, offset, size).size;
    size_t done = 0;
    acquire(stream);
    while (done < size) {
        size_t block = (offset + done) / BLOCK, skipped = (offset + done) % BLOCK;
        if (!find_block(content, block))
            seek(stream, block);
        while (!find_block(content, block) && can_reach(stream, block))
            advance(content, stream->block_count, false);
        const uint8_t *bytes = find_block(content, block);
        if (!bytes)
            break;
        size_t part = min_u64(size - done, BLOCK - skipped);
        memcpy(buffer + done, bytes + skipped, part);
        done += part;
    }
    release(stream);
    content->damaged |= done < size;
    return (struct bytes){buffer, done};
}

void content_run_through(struct content *content)
{
    struct content copy = *content; // damage here is no reader's concern yet
    if (content->stream && content->stream->checkpoints)
        content_read(&copy, content->whole.size - 1, 1, (uint8_t[1]){0});
}

const char *content_string(struct content *content, uint64_t offset)
{
    const char *text = bytes_string(content_load(content, offset, 256), 0);
    for (uint64_t size = 4096; !text && size <= STRING_LIMIT; size *= 16)
        text = bytes_string(content_load(content, offset, size), 0);
    return text;
}
