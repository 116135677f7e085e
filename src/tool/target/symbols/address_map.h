/* address_map.h: the addresses of a unit that are wanted, laid side by side with a cell for each.
 *
 * Debug info lists its ranges in no useful order. Writing each into the cells that it covers,
 * later ones over earlier, needs no sorting, and serves alike for a few addresses and for all.
 *
 * Memory: reused from one unit to the next. Threads: one per map. */
#pragma once

#include "engine/base/sorted.h"

enum { MAX_MAP_CELLS = 128 << 20 };
enum address_map_layer { LAYER_CALLS, LAYER_LINES, LAYER_COUNT };

struct address_map_span {
    uint64_t start, end, first_cell;
};

struct address_map {
    struct arena *arena;
    VECTOR(struct address_map_span) spans;
    size_t cell_count, capacity;
    uint32_t *layers[LAYER_COUNT];
    size_t hint;          // how many spans start at or before the last address asked about
    uint64_t writes_left; // the cells that may still be written, so that no input takes long
};

void address_map_clear(struct address_map *map);

// Adds addresses above all that it has. False if they are too many, or 4 GiB from the first.
bool address_map_add(struct address_map *map, uint64_t start, uint64_t end);

// Ends the adding, and sets every cell to 0.
void address_map_seal(struct address_map *map);

// Sets every cell of one layer to 0.
void address_map_wipe(struct address_map *map, enum address_map_layer layer);

// Whether no cell of the layer is 0. It looks at them all.
bool address_map_is_full(const struct address_map *map, enum address_map_layer layer);

// How many cells stand for lower addresses.
static inline size_t address_map_cells_below(struct address_map *map, uint64_t address)
{
    const struct address_map_span *spans = map->spans.items;
    size_t count = map->spans.count, before = map->hint;
    before += before < count && spans[before].start <= address;
    if ((before < count && spans[before].start <= address) ||
        (before > 0 && spans[before - 1].start > address))
        before = count_keys_up_to(spans, count, sizeof *spans, address);
    map->hint = before;
    if (before == 0)
        return 0;
    const struct address_map_span *span = &spans[before - 1];
    return span->first_cell + (min_u64(address, span->end) - span->start);
}

// Returns whether [start, end) has any cell.
static inline bool address_map_fill(struct address_map *map, enum address_map_layer layer,
                                    uint64_t start, uint64_t end, uint32_t value)
{
    size_t first = address_map_cells_below(map, start), last = address_map_cells_below(map, end);
    if (first >= last)
        return false;
    last = min_u64(last, first + map->writes_left);
    map->writes_left -= last - first;
    // Four at a time, which compilers make one vector store.
    uint32_t *cell = map->layers[layer] + first, *stop = map->layers[layer] + last;
    for (; stop - cell >= 4; cell += 4)
        cell[0] = cell[1] = cell[2] = cell[3] = value;
    while (cell < stop)
        *cell++ = value;
    return true;
}
