/* string_pool.h: each distinct string once, known by a number.
 *
 * The number is the string's offset in the blocks laid end to end, so they can be saved as they
 * are. 0 stands for NULL. A zeroed pool is empty; always grow it in the same arena.
 *
 * Threads: one at a time. */
#pragma once

#include "engine/base/cursor.h"
#include "engine/base/vector.h"

enum { STRING_POOL_BLOCK = 4 << 20, LONGEST_POOLED_STRING = 1 << 20 };

struct string_pool {
    VECTOR(char *) blocks;
    uint64_t size;
    struct string_slot *slots;
    size_t count, slot_count;
};

// A string that has been measured and hashed, which threads can do side by side.
struct hashed_string {
    const char *text;
    uint32_t length, hash;
};

// A longer string than the limit is cut there.
struct hashed_string string_hashed(const char *text);

// 0 once the pool holds 4 GiB.
uint32_t string_pool_add(struct arena *arena, struct string_pool *pool,
                         struct hashed_string string);

static inline const char *string_pool_text(const struct string_pool *pool, uint32_t number)
{
    return number ? pool->blocks.items[number / STRING_POOL_BLOCK] + number % STRING_POOL_BLOCK
                  : NULL;
}

static inline struct bytes string_pool_block(const struct string_pool *pool, size_t index)
{
    return (struct bytes){(const uint8_t *)pool->blocks.items[index],
                          min_u64(STRING_POOL_BLOCK, pool->size - index * STRING_POOL_BLOCK)};
}
