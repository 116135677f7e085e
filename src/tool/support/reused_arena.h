/* reused_arena.h: an arena for a loop, which is emptied without giving its pages back.
 *
 * Releasing an arena in each of thousands of short turns costs more in page faults than the turns
 * themselves. A zeroed struct is ready.
 *
 * Threads: one per arena. */
#pragma once

#include "engine/base/arena.h"

struct reused_arena {
    struct arena arena, owner;
    uint8_t *first_block;
};

// Ends the last turn's allocations, and returns the arena for this one's.
struct arena *reused_arena_begin(struct reused_arena *reused);
void reused_arena_release(struct reused_arena *reused);
