#include "tool/target/symbols/deflate_entry.h"

enum {
    STEP = 2 * DEFLATE_WINDOW,
    LONGEST_BLOCK = 512 << 10, // in packed bytes; zlib's are a tenth of that
    HEAD_BITS = 17,            // a block's type and its three counts of codes
    LONGEST_HEAD = 16,
};

bool deflate_entry_start(struct deflate_entry *entry, struct arena *arena, struct bytes packed)
{
    entry->buffers = arena_alloc(arena, (size_t)2 * STEP);
    return entry->buffers && inflater_start(&entry->inflater, arena, PACKED_ZLIB, packed) &&
           inflater_start(&entry->twin, arena, PACKED_ZLIB, packed) && entry->twin.state_size;
}

// At least 57 of them.
static uint64_t bits_at(const uint8_t *packed, uint64_t bit)
{
    uint64_t word;
    memcpy(&word, packed + bit / 8, sizeof word);
    return word >> bit % 8;
}

// Spares the inflater nearly every place: a block that is not the last, has codes of its own and no
// more of them than exist (RFC 1951, 3.2.7), and whose code for their lengths is complete.
static bool may_start_block(const uint8_t *packed, uint64_t bit)
{
    uint64_t head = bits_at(packed, bit);
    if ((head & 7) != 4 || (head >> 3 & 31) > 29 || (head >> 8 & 31) > 29)
        return false;
    uint64_t lengths = bits_at(packed, bit + HEAD_BITS), share = 0;
    for (uint64_t count = (head >> 13 & 15) + 4; count > 0; count--, lengths >>= 3)
        share += 128 >> (lengths & 7) & 127;
    return share == 128;
}

static bool begin(struct inflater *inflater, uint64_t bit, uint8_t *buffer, int made_up)
{
    inflater_enter(inflater, bit, memset(buffer, made_up, DEFLATE_WINDOW));
    return inflater->produce(inflater, buffer, STEP);
}

enum outcome { NO_BLOCK, NEVER_AGREED, AGREED };

// What only looked like a block soon runs into a code that means nothing.
static enum outcome try_block(struct deflate_entry *entry, uint64_t bit, uint64_t end,
                              uint64_t *inflated)
{
    struct inflater *one = &entry->inflater, *other = &entry->twin;
    uint8_t *ones = entry->buffers, *others = ones + STEP;
    if (!begin(one, bit, ones, 0) || !begin(other, bit, others, UINT8_MAX))
        return NO_BLOCK;
    while ((*inflated += STEP) < end) {
        if (!one->produce(one, ones, STEP) || !other->produce(other, others, STEP))
            return NO_BLOCK;
        size_t last = STEP - DEFLATE_WINDOW;
        if (memcmp(ones + last, others + last, DEFLATE_WINDOW) == 0)
            return AGREED;
    }
    return NEVER_AGREED;
}

bool deflate_enter(struct deflate_entry *entry, uint64_t offset, uint64_t limit, uint64_t *inflated)
{
    enum { MAX_CANDIDATES = 2000 };
    struct bytes packed = entry->inflater.packed;
    if (packed.size < LONGEST_HEAD)
        return false;
    uint64_t last = min_u64(offset + LONGEST_BLOCK, packed.size - LONGEST_HEAD);
    uint64_t end = *inflated + limit, candidates = 0;
    enum outcome outcome = NO_BLOCK;
    for (uint64_t bit = offset * 8;
         outcome == NO_BLOCK && bit < last * 8 && candidates < MAX_CANDIDATES; bit++) {
        if (may_start_block(packed.data, bit)) {
            candidates++;
            outcome = try_block(entry, bit, end, inflated);
        }
    }
    return outcome == AGREED;
}
