/* content.h: a section's bytes, inflated only where they are asked for.
 *
 * A compressed section gets address space for all of its plain bytes, but only the blocks that are
 * loaded take memory. The stream is run through to reach them, leaving checkpoints by which a
 * later request can go back. Loaded bytes stay valid for the life of the arena.
 *
 * Signals: safe. Threads: one per content. */
#pragma once

#include "engine/elf/elf.h"

struct content {
    struct bytes whole;
    struct lazy_stream *stream; // NULL when every byte is there
    bool damaged;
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

// NULL if no string ends there within the limit on a string's length.
const char *content_string(struct content *content, uint64_t offset);
