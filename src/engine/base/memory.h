/* memory.h: the memory of a target, be it this process, a traced one, a core or a test's array.
 *
 * Target addresses are integers, never pointers. An implementation embeds struct memory and
 * finds itself with CONTAINER_OF.
 *
 * Signals: safe if the implementation is. */
#pragma once

#include "engine/base/arena.h"

struct memory {
    // Copies up to size bytes and returns how many were readable from the start. Never faults.
    size_t (*read)(struct memory *self, uint64_t address, void *out, size_t size);
};

static inline bool memory_read(struct memory *memory, uint64_t address, void *out, size_t size)
{
    return memory->read(memory, address, out, size) == size;
}

// Reads an unsigned value of 1 to 8 bytes.
static inline bool memory_read_uint(struct memory *memory, uint64_t address, unsigned size,
                                    uint64_t *out)
{
    *out = 0;
    return size <= sizeof *out && memory_read(memory, address, out, size);
}

// Copies a C string, cut at `limit` bytes. NULL if it runs into unreadable memory before that.
char *memory_read_string(struct memory *memory, struct arena *arena, uint64_t address,
                         size_t limit);

// Keeps recently read pages, so that a walk up a stack costs one system call a page.
struct page_cache {
    struct memory memory;
    struct memory *source;
    struct cached_page *pages;
};

// The source must not change while the cache is in use.
bool page_cache_init(struct page_cache *cache, struct arena *arena, struct memory *source);

// For when it has changed after all.
void page_cache_forget(struct page_cache *cache);
