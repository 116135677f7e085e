#include "engine/base/vector.h"

void *vector_enlarge(struct arena *arena, void *items, size_t *capacity, size_t item_size)
{
    size_t larger = *capacity ? *capacity * 2 : 4;
    void *moved = arena_grow(arena, items, *capacity * item_size, larger * item_size);
    if (moved)
        *capacity = larger;
    return moved;
}
