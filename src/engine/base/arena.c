#include "engine/base/arena.h"

#include "engine/base/shortage.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define ARENA_SANITIZED
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(ARENA_SANITIZED)
#include <sanitizer/asan_interface.h>
enum { RED_ZONE = 16 }; // lets ASan see an overrun from one allocation into the next
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
enum { RED_ZONE = 0 };
#endif

enum {
    ALIGNMENT = 16,
    FIRST_BLOCK = 256 << 10,
    LARGEST_BLOCK = 8 << 20,
    OWN_MAPPING = 128 << 10, // from this size on, an allocation can grow without a copy
};
static const size_t allocation_limit = (size_t)1 << 40;

// Each record lives in its own block or in an older one, so newest first is a safe order to free.
struct arena_block {
    struct arena_block *older;
    void *start;
    size_t size;
} __attribute__((aligned(ALIGNMENT)));

static void *map_zeroed(size_t size)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (start != MAP_FAILED)
        return start;
    shortage_note(ENOMEM);
    return NULL;
}

static bool add_block(struct arena *arena)
{
    size_t size = arena->block_size ? min_u64(arena->block_size * 2, LARGEST_BLOCK) : FIRST_BLOCK;
    struct arena_block *block = map_zeroed(size);
    if (!block)
        return false;
    *block = (struct arena_block){.older = arena->blocks, .start = block, .size = size};
    *arena = (struct arena){
        .blocks = block,
        .next = (uint8_t *)(block + 1),
        .limit = (uint8_t *)block + size,
        .block_size = size,
    };
    ASAN_POISON_MEMORY_REGION(arena->next, size - sizeof *block);
    return true;
}

static void *take_from_block(struct arena *arena, size_t size)
{
    size_t taken = align_up(size + RED_ZONE, ALIGNMENT);
    if ((!arena->next || taken > (size_t)(arena->limit - arena->next)) && !add_block(arena))
        return NULL;
    void *start = arena->next;
    arena->next += taken;
    ASAN_UNPOISON_MEMORY_REGION(start, size);
    return start;
}

bool arena_adopt_mapping(struct arena *arena, void *start, size_t size)
{
    struct arena_block *block = take_from_block(arena, sizeof *block);
    if (!block)
        return false;
    *block = (struct arena_block){.older = arena->blocks, .start = start, .size = size};
    arena->blocks = block;
    return true;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    if (size < OWN_MAPPING)
        return take_from_block(arena, size);
    void *start = size <= allocation_limit ? map_zeroed(size) : NULL;
    if (start && !arena_adopt_mapping(arena, start, size)) {
        munmap(start, size);
        return NULL;
    }
    return start;
}

void *arena_alloc_array(struct arena *arena, size_t count, size_t size)
{
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? NULL : arena_alloc(arena, total);
}

static void *grow_mapping(struct arena *arena, void *old, size_t new_size)
{
    for (struct arena_block *block = arena->blocks; block; block = block->older) {
        if (block->start != old)
            continue;
        void *moved = mremap(old, block->size, new_size, MREMAP_MAYMOVE);
        if (moved == MAP_FAILED) {
            shortage_note(ENOMEM);
            return NULL;
        }
        block->start = moved;
        block->size = new_size;
        return moved;
    }
    return NULL;
}

void *arena_grow(struct arena *arena, void *old, size_t old_size, size_t new_size)
{
    if (old_size >= OWN_MAPPING && new_size <= allocation_limit)
        return grow_mapping(arena, old, new_size);
    void *larger = arena_alloc(arena, new_size);
    if (larger && old_size)
        memcpy(larger, old, old_size);
    return larger;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_alloc(arena, size);
    return copy && size ? memcpy(copy, bytes, size) : copy;
}

char *arena_strndup(struct arena *arena, const char *text, size_t limit)
{
    size_t length = strnlen(text, limit);
    char *copy = arena_alloc(arena, length + 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, strlen(text) + 1);
}

void arena_release(struct arena *arena)
{
    for (struct arena_block *next = arena->blocks; next;) {
        struct arena_block block = *next;
        if (block.start == next)
            ASAN_UNPOISON_MEMORY_REGION(block.start, block.size);
        munmap(block.start, block.size);
        next = block.older;
    }
    *arena = (struct arena){0};
}
