/* sorted.h: tables sorted by address and searched by halving.
 *
 * A table is an array of records that begin with a uint64_t key; their size is a multiple of 8.
 * qsort may allocate, so the sort is ours.
 *
 * Signals: safe. */
#pragma once

#include "engine/base/vector.h"

// Stable. False when out of memory.
bool sort_by_key(void *records, size_t count, size_t record_size);

// How many records have a key at or below `key`. The last of them is the one that may cover it.
static inline size_t count_keys_up_to(const void *records, size_t count, size_t record_size,
                                      uint64_t key)
{
    size_t low = 0;
    while (count > 0) {
        size_t half = count / 2;
        const uint64_t *middle = (const uint64_t *)records + (low + half) * (record_size / 8);
        low = *middle <= key ? low + half + 1 : low;
        count = *middle <= key ? count - half - 1 : half;
    }
    return low;
}

struct range {
    uint64_t start, end;
    uint64_t value;
    uint64_t reach; // the greatest end of this range and all before it
};

// Ranges that may overlap. Add them all, seal the table, then search it.
typedef VECTOR(struct range) range_table;

// Ignores an empty range.
bool range_table_add(struct arena *arena, range_table *table, uint64_t start, uint64_t end,
                     uint64_t value);
bool range_table_seal(range_table *table);

// The ranges that hold an address, latest start first: pass NULL, then each result in turn.
const struct range *range_table_find(const range_table *table, uint64_t address,
                                     const struct range *previous);
