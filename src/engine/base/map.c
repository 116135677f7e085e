#include "engine/base/map.h"

static bool enlarge(struct arena *arena, struct map *map)
{
    struct map larger = {.count = map->count, .capacity = map->capacity ? map->capacity * 2 : 16};
    larger.slots = arena_array(arena, struct map_slot, larger.capacity);
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value)
            *map_slot_for(&larger, map->slots[i].key) = map->slots[i];
    *map = larger;
    return true;
}

bool map_put(struct arena *arena, struct map *map, uint64_t key, void *value)
{
    if (map->count * 2 >= map->capacity && !enlarge(arena, map))
        return false;
    struct map_slot *slot = map_slot_for(map, key);
    map->count += !slot->value;
    *slot = (struct map_slot){key, value};
    return true;
}
