/* content.h: a section's bytes, inflated only where they are asked for.
 *
 * A compressed section gets address space for all of its plain bytes, but only the blocks that are
 * loaded take memory. The stream is run through to reach them, leaving checkpoints by which a
 * later request can go back. Loaded bytes stay valid for the life of the arena.
 *
 * Signals: safe. Threads: one per content, unless it is shared. */
#pragma once

#include "engine/elf/elf.h"
#include "engine/elf/inflate.h"

enum { CONTENT_BLOCK = 32 << 10 };

struct content {
    struct bytes whole;
    struct lazy_stream *stream; // NULL when every byte is there
    bool damaged, is_too_large;
};

// Finds ".debug_x" also as ".zdebug_x". A section that is absent is empty.
struct content content_of_section(struct arena *arena, const struct elf *elf, const char *name);

struct bytes content_inflate(struct content *content, uint64_t offset, uint64_t size);

// The bytes at [offset, offset + size), or as many of them as there are.
static inline struct bytes content_load(struct content *content, uint64_t offset, uint64_t size)
{
    return content->stream ? content_inflate(content, offset, size)
                           : bytes_clip(content->whole, offset, size);
}

static inline struct cursor content_cursor(struct content *content, uint64_t offset, uint64_t size)
{
    return cursor_over(content_load(content, offset, size));
}

// As content_load, but what it has to inflate goes into `buffer`, which has room for `size` bytes,
// and is not kept. For one pass over a large section.
struct bytes content_read(struct content *content, uint64_t offset, uint64_t size, uint8_t *buffer);

// Says that most of the section will be loaded, so that nothing is inflated twice.
void content_expect_all(struct content *content);

struct content_lock {
    void (*acquire)(struct content_lock *self);
    void (*release)(struct content_lock *self);
};

// From now on, each thread may use its own copy of the struct. NULL ends that.
void content_share(struct content *content, struct content_lock *lock);

// Leaves every checkpoint, if the stream can leave any.
void content_run_through(struct content *content);

// The checkpoints that the stream has left from its start on, end to end. Each is *size bytes.
struct bytes content_checkpoints(const struct content *content, size_t *size);

// Of a content that has not been read yet. Checkpoints suit it only if they were left by one with
// the same bytes and the same fingerprint.
uint32_t content_fingerprint(struct content *content);

struct checkpoint_store {
    // NULL if it lacks that one.
    const void *(*find)(struct checkpoint_store *self, size_t index, size_t size);
};

// Lets the stream be entered at an earlier process's checkpoints, without being run up to them.
void content_use_checkpoints(struct content *content, struct checkpoint_store *store);

// A block's bytes, if a reader has asked to load some of them; else empty.
struct bytes content_block_asked_for(const struct content *content, size_t block);

struct block_store {
    // Empty if it lacks that one.
    struct bytes (*find)(struct block_store *self, size_t block);
};

// Lets blocks be loaded from what an earlier process inflated.
void content_use_blocks(struct content *content, struct arena *arena, struct block_store *store);

// The packed bytes, if their stream can be entered anywhere but at its start; else empty.
struct bytes content_resumable_bytes(const struct content *content);

struct content_entrance {
    // The inflater is at offset `from`, and `to` is wanted. It may be moved to the start of any
    // block up to that one. Returns where it then is.
    uint64_t (*enter)(struct content_entrance *self, struct inflater *inflater, uint64_t from,
                      uint64_t to);
};

// Lets the stream be entered where no process has been.
void content_use_entrance(struct content *content, struct content_entrance *entrance);

// NULL if no string ends there within the limit on a string's length.
const char *content_string(struct content *content, uint64_t offset);
