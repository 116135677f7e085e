#include "library/pool.h"

#include "engine/base/macros.h"

#include <string.h>
#include <sys/mman.h>

enum { GRAIN = 8, SMALL = 512, LARGE = 64 << 10, CHUNK = 1 << 20, CLASSES = SMALL / GRAIN + 8 };

static void *free_blocks[CLASSES]; // each begins with a pointer to the next
static char *next, *limit;

static void *map(size_t size)
{
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

// Rounds the size up to its class, which past SMALL is a power of two.
static void **class_of(size_t *size)
{
    size_t rounded = min_u64(align_up(*size, GRAIN), SMALL), index = rounded / GRAIN;
    for (; rounded < *size; rounded *= 2)
        index++;
    *size = rounded;
    return &free_blocks[index];
}

void *pool_alloc(size_t size)
{
    if (size > LARGE)
        return map(size);
    void **list = class_of(&size), **block = *list;
    if (block) {
        *list = *block;
        return memset(block, 0, size);
    }
    if (!next || size > (size_t)(limit - next)) {
        char *chunk = map(CHUNK);
        if (!chunk)
            return NULL;
        next = chunk;
        limit = chunk + CHUNK;
    }
    next += size;
    return next - size;
}

void pool_free(void *block, size_t size)
{
    if (size > LARGE) {
        munmap(block, size);
        return;
    }
    void **list = class_of(&size);
    *(void **)block = *list;
    *list = block;
}
