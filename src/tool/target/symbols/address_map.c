#include "tool/target/symbols/address_map.h"

#include "tool/support/must.h"

#include <string.h>

enum { WRITES_PER_CELL = 256, SPARE_WRITES = 1 << 24 };

void address_map_clear(struct address_map *map)
{
    map->spans.count = map->cell_count = map->hint = 0;
}

bool address_map_add(struct address_map *map, uint64_t start, uint64_t end)
{
    uint64_t first = map->spans.count ? map->spans.items[0].start : start;
    if (end - start > MAX_MAP_CELLS - map->cell_count || end - first > UINT32_MAX)
        return false;
    must_push(map->arena, &map->spans,
              (struct address_map_span){.start = start, .end = end, .first_cell = map->cell_count});
    map->cell_count += end - start;
    return true;
}

void address_map_seal(struct address_map *map)
{
    size_t capacity = map->capacity;
    if (map->cell_count > capacity)
        map->capacity = max_u64(map->cell_count, capacity * 2);
    for (size_t i = 0; i < LAYER_COUNT && map->cell_count; i++) {
        uint32_t **layer = &map->layers[i];
        if (map->capacity > capacity)
            *layer = must(arena_grow(map->arena, *layer, capacity * sizeof **layer,
                                     map->capacity * sizeof **layer));
        address_map_wipe(map, i);
    }
    map->writes_left = map->cell_count * WRITES_PER_CELL + SPARE_WRITES;
}

void address_map_wipe(struct address_map *map, enum address_map_layer layer)
{
    memset(map->layers[layer], 0, map->cell_count * sizeof **map->layers);
}

bool address_map_is_full(const struct address_map *map, enum address_map_layer layer)
{
    for (size_t i = 0; i < map->cell_count; i++)
        if (!map->layers[layer][i])
            return false;
    return true;
}
