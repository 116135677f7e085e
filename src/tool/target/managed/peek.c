#include "tool/target/managed/peek.h"

enum { SIZE_LIMIT = 64 << 20 };

struct bytes peek_bytes(struct peek *p, struct arena *arena, uint64_t address, uint64_t size)
{
    uint8_t *copy = peek_expect(p, size <= SIZE_LIMIT) ? arena_alloc(arena, size + 1) : NULL;
    if (!peek_expect(p, copy && memory_read(&p->space->memory, address, copy, size)))
        return (struct bytes){0};
    return (struct bytes){copy, size};
}
