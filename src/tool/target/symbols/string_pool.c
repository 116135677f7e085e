#include "tool/target/symbols/string_pool.h"

#include "engine/elf/inflate.h"
#include "tool/support/must.h"

enum { FIRST_SLOTS = 1 << 10, PROBE_LIMIT = 64 };

struct string_slot {
    uint32_t number, hash;
};

struct hashed_string string_hashed(const char *text)
{
    size_t length = strnlen(text, LONGEST_POOLED_STRING);
    uint32_t hash = checksum_crc32((struct bytes){(const uint8_t *)text, length});
    return (struct hashed_string){.text = text, .length = (uint32_t)length, .hash = hash};
}

static bool holds(const struct string_pool *pool, struct string_slot slot,
                  struct hashed_string string)
{
    if (slot.hash != string.hash || !string.text)
        return false;
    const char *text = string_pool_text(pool, slot.number);
    return strncmp(text, string.text, string.length) == 0 && !text[string.length];
}

// The string's slot or a free one. Strings that collide on purpose only lose their sharing.
static struct string_slot *find_slot(const struct string_pool *pool, struct hashed_string string)
{
    size_t mask = pool->slot_count - 1, i = string.hash & mask;
    for (int probes = 0; probes < PROBE_LIMIT; probes++, i = (i + 1) & mask)
        if (!pool->slots[i].number || holds(pool, pool->slots[i], string))
            break;
    return &pool->slots[i];
}

static void enlarge(struct arena *arena, struct string_pool *pool)
{
    const struct string_slot *old = pool->slots;
    size_t old_count = pool->slot_count;
    pool->slot_count = old_count ? old_count * 4 : FIRST_SLOTS;
    pool->slots = must(arena_array(arena, struct string_slot, pool->slot_count));
    for (size_t i = 0; i < old_count; i++)
        if (old[i].number)
            *find_slot(pool, (struct hashed_string){.hash = old[i].hash}) = old[i];
}

static uint32_t append(struct arena *arena, struct string_pool *pool, struct hashed_string string)
{
    uint64_t capacity = pool->blocks.count * STRING_POOL_BLOCK;
    if (pool->size + string.length + 1 > capacity) {
        if (capacity > UINT32_MAX)
            return 0;
        char *block = must(arena_alloc(arena, STRING_POOL_BLOCK));
        must_push(arena, &pool->blocks, block);
        pool->size = max_u64(capacity, 1);
    }
    uint32_t number = (uint32_t)pool->size;
    memcpy((char *)string_pool_text(pool, number), string.text, string.length);
    pool->size += string.length + 1;
    return number;
}

uint32_t string_pool_add(struct arena *arena, struct string_pool *pool, struct hashed_string string)
{
    if (pool->count * 2 >= pool->slot_count)
        enlarge(arena, pool);
    struct string_slot *slot = find_slot(pool, string);
    if (!slot->number || !holds(pool, *slot, string)) {
        *slot = (struct string_slot){append(arena, pool, string), string.hash};
        pool->count++;
    }
    return slot->number;
}
