/* arena.h: memory that is given out piece by piece and returned all at once.
 *
 * Every byte comes from mmap, so an arena works when malloc's heap is wrecked or locked.
 * A zeroed struct is an empty arena. Allocations are zeroed and aligned to 16 bytes; they are
 * NULL when the system refuses the memory.
 *
 * Signals: safe. Threads: one per arena. */
#pragma once

#include "engine/base/macros.h"

struct arena {
    struct arena_block *blocks;
    uint8_t *next, *limit; // the free part of the current block
    size_t block_size;
};

void *arena_alloc(struct arena *arena, size_t size);
void *arena_alloc_array(struct arena *arena, size_t count, size_t size);
#define arena_new(arena, type) ((type *)arena_alloc(arena, sizeof(type)))
#define arena_array(arena, type, count) ((type *)arena_alloc_array(arena, count, sizeof(type)))

// Returns a larger allocation with the same contents. `old` is NULL or dies on success.
void *arena_grow(struct arena *arena, void *old, size_t old_size, size_t new_size);

void *arena_copy(struct arena *arena, const void *bytes, size_t size);
char *arena_strndup(struct arena *arena, const char *text, size_t limit);
char *arena_strdup(struct arena *arena, const char *text);

// Makes the arena own a mapping, which arena_release will unmap.
bool arena_adopt_mapping(struct arena *arena, void *start, size_t size);

// Frees everything, and leaves the arena empty and usable.
void arena_release(struct arena *arena);

// From now on a few small blocks are kept for the next arena, since to map one costs as much as a
// ptrace stop. Not for the library, whose host may scribble on them.
void arena_keep_spare_blocks(void);

// Declares an arena that is released at the end of its scope.
#define SCRATCH_ARENA(name) struct arena name __attribute__((cleanup(arena_release))) = {0}
