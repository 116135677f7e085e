#include "tool/support/reused_arena.h"

#include "engine/base/poison.h"
#include "tool/support/must.h"

#include <string.h>

// To poison more than a short turn uses would take longer than the turn.
enum { FIRST_BLOCK_SIZE = 8 << 20, POISONED_SIZE = 128 << 10 };

// Returns how much of the first block the turn used.
static size_t end_turn(struct reused_arena *reused)
{
    uintptr_t end = (uintptr_t)reused->arena.next;
    size_t used = min_u64(end - (uintptr_t)reused->first_block, FIRST_BLOCK_SIZE);
    arena_release(&reused->arena);
    ASAN_UNPOISON_MEMORY_REGION(reused->first_block, max_u64(used, POISONED_SIZE));
    return used;
}

struct arena *reused_arena_begin(struct reused_arena *reused)
{
    if (reused->first_block)
        memset(reused->first_block, 0, end_turn(reused));
    else
        reused->first_block = must(arena_alloc(&reused->owner, FIRST_BLOCK_SIZE));
    ASAN_POISON_MEMORY_REGION(reused->first_block, POISONED_SIZE);
    reused->arena.next = reused->first_block;
    reused->arena.limit = reused->first_block + FIRST_BLOCK_SIZE;
    return &reused->arena;
}

void reused_arena_release(struct reused_arena *reused)
{
    if (reused->first_block)
        end_turn(reused);
    arena_release(&reused->owner);
    reused->first_block = NULL;
}
