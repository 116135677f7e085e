/* map.h: a hash table from 64-bit keys to pointers, for remembering what was worked out once.
 *
 * A zeroed map is empty. Always grow it in the same arena.
 *
 * Signals: safe. */
#pragma once

#include "engine/base/arena.h"

struct map_slot {
    uint64_t key;
    void *value; // NULL in a free slot
};

struct map {
    struct map_slot *slots;
    size_t count, capacity;
};

static inline struct map_slot *map_slot_for(const struct map *map, uint64_t key)
{
    size_t mask = map->capacity - 1;
    size_t i = (key * UINT64_C(0x9e3779b97f4a7c15)) >> 32 & mask;
    while (map->slots[i].value && map->slots[i].key != key)
        i = (i + 1) & mask;
    return &map->slots[i];
}

static inline void *map_get(const struct map *map, uint64_t key)
{
    return map->capacity ? map_slot_for(map, key)->value : NULL;
}

// Adds or replaces. The value must not be NULL. False when out of memory.
bool map_put(struct arena *arena, struct map *map, uint64_t key, void *value);
