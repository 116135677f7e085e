#include "engine/base/sorted.h"

#include <string.h>

enum { FEW_RECORDS = 48, DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

static void insertion_sort(uint64_t *records, size_t count, size_t words)
{
    for (size_t i = 1; i < count; i++) {
        for (uint64_t *at = records + i * words; at > records && *(at - words) > *at; at -= words) {
            uint64_t *before = at - words;
            for (size_t k = 0; k < words; k++) {
                uint64_t moved = at[k];
                at[k] = before[k];
                before[k] = moved;
            }
        }
    }
}

static void distribute(const uint64_t *from, uint64_t *to, size_t count, size_t words,
                       unsigned shift)
{
    size_t next[DIGITS] = {0};
    for (size_t i = 0; i < count; i++)
        next[from[i * words] >> shift & (DIGITS - 1)]++;
    for (size_t digit = 0, start = 0; digit < DIGITS; digit++) {
        size_t size = next[digit];
        next[digit] = start;
        start += size;
    }
    for (size_t i = 0; i < count; i++, from += words) {
        uint64_t *place = to + next[*from >> shift & (DIGITS - 1)]++ * words;
        for (size_t k = 0; k < words; k++)
            place[k] = from[k];
    }
}

bool sort_by_key(void *records, size_t count, size_t record_size)
{
    uint64_t *from = records, differing_bits = 0;
    size_t words = record_size / 8;
    bool in_order = true;
    for (size_t i = 1; i < count; i++) {
        differing_bits |= from[i * words] ^ from[0];
        in_order &= from[(i - 1) * words] <= from[i * words];
    }
    if (in_order)
        return true;
    if (count <= FEW_RECORDS) {
        insertion_sort(records, count, words);
        return true;
    }

    SCRATCH_ARENA(scratch);
    uint64_t *to = arena_alloc_array(&scratch, count, record_size);
    if (!to)
        return false;
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((differing_bits >> shift & (DIGITS - 1)) == 0)
            continue;
        distribute(from, to, count, words, shift);
        uint64_t *filled = to;
        to = from;
        from = filled;
    }
    if (from != records)
        memcpy(records, from, count * record_size);
    return true;
}

bool range_table_add(struct arena *arena, range_table *table, uint64_t start, uint64_t end,
                     uint64_t value)
{
    return start >= end ||
           vector_push(arena, table, (struct range){.start = start, .end = end, .value = value});
}

bool range_table_seal(range_table *table)
{
    if (!sort_by_key(table->items, table->count, sizeof *table->items)) {
        table->count = 0;
        return false;
    }
    uint64_t reach = 0;
    vector_for_each (range, table)
        range->reach = reach = max_u64(reach, range->end);
    return true;
}

const struct range *range_table_find(const range_table *table, uint64_t address,
                                     const struct range *previous)
{
    size_t i = previous
                   ? (size_t)(previous - table->items)
                   : count_keys_up_to(table->items, table->count, sizeof *table->items, address);
    while (i-- > 0 && table->items[i].reach > address)
        if (table->items[i].end > address)
            return &table->items[i];
    return NULL;
}
