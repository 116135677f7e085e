#include "engine/base/arena.h"

#include "engine/base/exhaustion.h"
#include "engine/base/poison.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

enum {
    ALIGNMENT = 16,
    FIRST_BLOCK = 256 << 10,
    LARGEST_BLOCK = 8 << 20,
    OWN_MAPPING = 128 << 10, // from this size on, an allocation can grow without a copy
    SPARE_BLOCKS = 4,
    SPARE_USE_LIMIT = 64 << 10, // to clear more would be slower than to map it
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
    exhaustion_note(ENOMEM);
    return NULL;
}

static bool keeps_spares;
static void *spares[SPARE_BLOCKS]; // zeroed first blocks, or NULL

void arena_keep_spare_blocks(void)
{
    keeps_spares = true;
}

static void *take_spare(void)
{
    void *block = NULL;
    for (size_t i = 0; !block && i < SPARE_BLOCKS; i++)
        block = __atomic_exchange_n(&spares[i], NULL, __ATOMIC_ACQUIRE);
    if (block)
        ASAN_UNPOISON_MEMORY_REGION(block, sizeof(struct arena_block));
    return block;
}

// Takes over a block that is being freed, if it is the arena's only one to have been shared out.
static bool keep_spare(const struct arena *arena, struct arena_block *block)
{
    size_t used = (size_t)(arena->next - (uint8_t *)block);
    if (!keeps_spares || arena->block_size != FIRST_BLOCK || used > SPARE_USE_LIMIT)
        return false;
    memset(block, 0, used);
    ASAN_POISON_MEMORY_REGION(block, used);
    for (size_t i = 0; i < SPARE_BLOCKS; i++)
        if (__atomic_compare_exchange_n(&spares[i], &(void *){NULL}, block, false, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED))
            return true;
    ASAN_UNPOISON_MEMORY_REGION(block, used);
    munmap(block, FIRST_BLOCK);
    return true;
}

static bool add_block(struct arena *arena)
{
    size_t size = arena->block_size ? min_u64(arena->block_size * 2, LARGEST_BLOCK) : FIRST_BLOCK;
    struct arena_block *block = (size == FIRST_BLOCK ? take_spare() : NULL) ?: map_zeroed(size);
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
    void *start = size <= allocation_limit ? map_zeroed(size + RED_ZONE) : NULL;
    if (!start)
        return NULL;
    if (!arena_adopt_mapping(arena, start, size + RED_ZONE)) {
        munmap(start, size + RED_ZONE);
        return NULL;
    }
    ASAN_POISON_MEMORY_REGION((uint8_t *)start + size, RED_ZONE);
    return start;
}

void *arena_alloc_array(struct arena *arena, size_t count, size_t size)
{
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? NULL : arena_alloc(arena, total);
}

// ASan would take the poison for that of whatever is mapped there next.
static void clear_poison(const struct arena_block *block, bool is_shared_out)
{
    size_t size = is_shared_out ? block->size : min_u64(block->size, RED_ZONE);
    ASAN_UNPOISON_MEMORY_REGION((uint8_t *)block->start + block->size - size, size);
}

static void *grow_mapping(struct arena *arena, void *old, size_t new_size)
{
    for (struct arena_block *block = arena->blocks; block; block = block->older) {
        if (block->start != old)
            continue;
        clear_poison(block, false);
        void *moved = mremap(old, block->size, new_size + RED_ZONE, MREMAP_MAYMOVE);
        if (moved == MAP_FAILED) {
            exhaustion_note(ENOMEM);
            return NULL;
        }
        block->start = moved;
        block->size = new_size + RED_ZONE;
        ASAN_POISON_MEMORY_REGION((uint8_t *)moved + new_size, RED_ZONE);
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
        clear_poison(&block, block.start == next);
        if (block.start != next || !keep_spare(arena, next))
            munmap(block.start, block.size);
        next = block.older;
    }
    *arena = (struct arena){0};
}
