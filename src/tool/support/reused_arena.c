#include "tool/support/reused_arena.h"

#include "tool/support/must.h"

#include <string.h>

enum { FIRST_BLOCK_SIZE = 8 << 20 };

struct arena *reused_arena_begin(struct reused_arena *reused)
{
    if (!reused->first_block) {
        reused->first_block = must(arena_alloc(&reused->owner, FIRST_BLOCK_SIZE));
    } else {
        size_t used = (uintptr_t)reused->arena.next - (uintptr_t)reused->first_block;
        arena_release(&reused->arena);
        memset(reused->first_block, 0, min_u64(used, FIRST_BLOCK_SIZE));
    }
    reused->arena.next = reused->first_block;
    reused->arena.limit = reused->first_block + FIRST_BLOCK_SIZE;
    return &reused->arena;
}

void reused_arena_release(struct reused_arena *reused)
{
    arena_release(&reused->arena);
    arena_release(&reused->owner);
    reused->first_block = NULL;
}
