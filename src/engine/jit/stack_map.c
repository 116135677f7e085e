#include "engine/jit/stack_map.h"

#include "engine/base/sorted.h"

enum { VERSION = 3, WORD = 8, FUNCTION_SIZE = 24, LOCATION_SIZE = 12, LIVE_OUT_SIZE = 4 };
enum { IN_REGISTER = 1, DIRECT, INDIRECT, CONSTANT, CONSTANT_INDEX };

static const uint64_t default_save_area_id = 0xdead0000, default_save_area_mask = ~UINT64_C(0xffff);
static const uint64_t default_statepoint_id = 0xabcdef00;

static void align(struct cursor *c, const uint8_t *start)
{
    cursor_take(c, (size_t)(start - c->pos) % WORD);
}

static bool read_map(struct arena *arena, struct cursor *c, uint64_t bias, stack_maps *out)
{
    const uint8_t *start = c->pos;
    if (cursor_u32(c) != VERSION)
        return false;
    uint64_t function_count = cursor_u32(c), constant_count = cursor_u32(c);
    cursor_u32(c); // the count of all records
    struct cursor functions = cursor_slice(c, function_count * FUNCTION_SIZE);
    struct stack_map_record record = {.constants = cursor_bytes(c, constant_count * WORD)};
    while (cursor_left(&functions) && !c->failed) {
        record.function = cursor_u64(&functions) + bias;
        cursor_u64(&functions); // the size of its frame
        for (uint64_t left = cursor_u64(&functions); left > 0; left--) {
            record.id = cursor_u64(c);
            record.address = record.function + cursor_u32(c);
            cursor_u16(c);
            record.locations = cursor_bytes(c, cursor_u16(c) * LOCATION_SIZE);
            align(c, start);
            cursor_u16(c);
            cursor_take(c, cursor_u16(c) * LIVE_OUT_SIZE);
            align(c, start);
            if (c->failed || !vector_push(arena, out, record))
                return false;
        }
    }
    return !c->failed;
}

bool stack_maps_read(struct arena *arena, struct bytes section, uint64_t bias, stack_maps *out)
{
    bool is_sound = true;
    for (struct cursor c = cursor_over(section); is_sound && cursor_left(&c);)
        is_sound = read_map(arena, &c, bias, out);
    return sort_by_key(out->items, out->count, sizeof *out->items) && is_sound;
}

static struct stack_map_word word_at(const struct stack_map_query *query, uint64_t address,
                                     unsigned size)
{
    struct stack_map_word word;
    word.is_known = memory_read_uint(query->memory, address, size, &word.value);
    return word;
}

static struct stack_map_word location(const struct stack_map_record *record, size_t index,
                                      const struct stack_map_query *query)
{
    struct cursor c = cursor_at(record->locations, index * LOCATION_SIZE);
    unsigned kind = cursor_u16(&c) & 0xff, size = cursor_u16(&c), number = cursor_u16(&c);
    cursor_u16(&c);
    uint64_t operand = (uint64_t)cursor_int(&c, 4), base;
    bool has_base = registers_get(&query->frame->registers, number, &base) &&
                    !(query->frame->clobbered >> number & 1);
    switch (kind) {
    case IN_REGISTER:
        return (struct stack_map_word){zero_extend(base, size), has_base};
    case DIRECT:
        return (struct stack_map_word){base + operand, has_base};
    case INDIRECT:
        return has_base ? word_at(query, base + operand, size) : (struct stack_map_word){0};
    case CONSTANT:
        return (struct stack_map_word){operand, true};
    case CONSTANT_INDEX:
        c = cursor_at(record->constants, (uint32_t)operand * (uint64_t)WORD);
        operand = cursor_u64(&c);
        return (struct stack_map_word){operand, !c.failed};
    default:
        return (struct stack_map_word){0};
    }
}

// A count of 0 stands for any number of arguments: {closure, count, pointer to them}.
static size_t saved_words(const struct stack_map_record *record, uint64_t count,
                          const struct stack_map_query *query, struct stack_map_word *out)
{
    struct stack_map_word area = location(record, 0, query);
    size_t stored = 0;
    area.is_known &= query->frame->pc >= record->address; // else they are yet to be saved
    if (count == 0 && area.is_known) {
        out[stored++] = word_at(query, area.value, WORD);
        count = word_at(query, area.value + WORD, WORD).value;
        area = word_at(query, area.value + 2 * WORD, WORD);
    }
    for (uint64_t i = 0; i < count && stored < STACK_MAP_WORD_LIMIT; i++)
        out[stored++] = area.is_known ? word_at(query, area.value + i * WORD, WORD)
                                      : (struct stack_map_word){0};
    return stored;
}

static size_t live_words(const struct stack_map_record *record, const struct stack_map_query *query,
                         struct stack_map_word *out)
{
    size_t first = 0, count = record->locations.size / LOCATION_SIZE;
    if (record->id == default_statepoint_id && count >= 3) { // convention, flags, count, values
        first = 3;
        count = min_u64(count - first, location(record, 2, query).value);
    }
    count = min_u64(count, STACK_MAP_WORD_LIMIT);
    for (size_t i = 0; i < count; i++)
        out[i] = location(record, first + i, query);
    return count;
}

static size_t first_from(const stack_maps *maps, uint64_t address)
{
    return count_keys_up_to(maps->items, maps->count, sizeof *maps->items, address - 1);
}

// The save area is in its place from the end of the prologue to the start of an epilogue.
static bool is_in_frame(const struct stack_map_record *record, const struct stack_map_query *query)
{
    return query->frame->is_return_address || location(record, 0, query).value < query->frame->cfa;
}

size_t stack_maps_words(const stack_maps *maps, const struct stack_map_query *query,
                        struct stack_map_word out[STACK_MAP_WORD_LIMIT])
{
    uint64_t mask = query->save_area_mask ? query->save_area_mask : default_save_area_mask;
    uint64_t id = query->save_area_mask ? query->save_area_id : default_save_area_id;
    for (size_t i = first_from(maps, query->function);
         i < maps->count && maps->items[i].function == query->function; i++) {
        const struct stack_map_record *record = &maps->items[i];
        if ((record->id & mask) == id)
            return is_in_frame(record, query) ? saved_words(record, record->id & ~mask, query, out)
                                              : 0;
    }
    size_t at = first_from(maps, query->frame->pc);
    bool is_here = at < maps->count && maps->items[at].address == query->frame->pc &&
                   maps->items[at].function <= frame_lookup_address(query->frame);
    return is_here ? live_words(&maps->items[at], query, out) : 0;
}
