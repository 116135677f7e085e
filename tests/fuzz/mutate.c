#include "fuzz/mutate.h"

#include "engine/base/text.h"
#include "tool/support/must.h"

#include <stdlib.h>

enum { GROWTH = 256, WINDOW = 64, HEAVIEST = 3000 };

static unsigned short chance[3];

uint64_t mutation_choice(uint64_t count)
{
    return count ? (uint64_t)nrand48(chance) % count : 0;
}

// Strings and code are mostly just data, and a structure in memory is dense with meaning.
static uint64_t weight_of(const struct part *part)
{
    if (part->is_scenery)
        return 0;
    if (text_equal(part->name, "choices"))
        return 100;
    if (part_detail(part, "memory"))
        return min_u64(part->bytes.size, HEAVIEST);
    if (part_detail(part, "section"))
        return 16 +
               min_u64(part->bytes.size, HEAVIEST) / (text_ends_with(part->name, "str") ? 8 : 1);
    return part_detail(part, "file") || part_detail(part, "entry") || part_detail(part, "text")
               ? 16 + min_u64(part->bytes.size, 2 * HEAVIEST)
               : 16 + min_u64(part->bytes.size, HEAVIEST) / 4;
}

static const struct part *choose_part(const struct input *input)
{
    uint64_t total = 0;
    vector_for_each (part, &input->parts)
        total += weight_of(part);
    uint64_t left = mutation_choice(total);
    vector_for_each (part, &input->parts) {
        if (left < weight_of(part))
            return part;
        left -= weight_of(part);
    }
    return NULL;
}

static uint64_t word_at(struct bytes bytes, size_t offset, unsigned size)
{
    struct cursor c = cursor_at(bytes, offset);
    return cursor_uint(&c, size);
}

// A value that often lies on the far side of a check, or that makes a structure lead to another.
static uint64_t telling_value(const struct input *input, const struct part *part, size_t offset,
                              unsigned size)
{
    const struct part *other = &input->parts.items[mutation_choice(input->parts.count)];
    const char *address = part_detail(part, "memory");
    uint64_t old = word_at(part->bytes, offset, size), top = UINT64_C(1) << (size * 8 - 1);
    size_t near = offset + size * (mutation_choice(64) - 32);
    switch (mutation_choice(10)) {
    case 0:
        return mutation_choice(3);
    case 1:
        return UINT64_MAX - mutation_choice(2) * mutation_choice(64);
    case 2:
        return top - mutation_choice(2) * mutation_choice(64);
    case 3:
        return old + (mutation_choice(33) - 16) * (mutation_choice(2) ? 1 : size);
    case 4:
        return old ^ UINT64_C(1) << mutation_choice(size * 8);
    case 5:
        return word_at(part->bytes, near, size);
    case 6:
        return word_at(other->bytes, mutation_choice(other->bytes.size / size) * size, size);
    case 7:
        return mutation_choice(part->bytes.size + 2);
    default: // a cycle, with any tag that the pointer had
        return (address ? strtoull(address, NULL, 16) + (old & 1) : 0) + offset -
               (uint64_t)mutation_choice(16) * size;
    }
}

// Padding is most of some files, so it looks for a place that is not blank.
static size_t choose_offset(struct bytes bytes)
{
    size_t offset = mutation_choice(bytes.size);
    for (int tries = 0; tries < 4 && !word_at(bytes, offset & ~(size_t)7, 8); tries++)
        offset = mutation_choice(bytes.size);
    return offset;
}

static void put_value(const struct input *input, const struct part *part, uint8_t *copy)
{
    bool is_memory = part_detail(part, "memory");
    unsigned size = is_memory && mutation_choice(2) ? 8 : 1U << mutation_choice(4);
    size_t offset = choose_offset(part->bytes);
    offset -= is_memory || mutation_choice(2) ? offset % size : 0;
    uint64_t value = telling_value(input, part, offset, size);
    memcpy(copy + offset, &value, min_u64(size, part->bytes.size - offset));
}

// The longest numbers that LEB128 and ECMA-335's packed form can hold.
static void put_long_number(uint8_t *at, size_t room)
{
    size_t size = min_u64(room, 2 + mutation_choice(9));
    memset(at, mutation_choice(2) ? 0xff : 0x80, size);
    at[size - 1] = (uint8_t)(mutation_choice(2) ? mutation_choice(2) : 0x7f);
}

// The start of some line, or with `in_words` of some word.
static size_t choose_break(struct bytes text, bool in_words)
{
    size_t at = mutation_choice(text.size + 1);
    while (at > 0 && text.data[at - 1] != '\n' && !(in_words && text.data[at - 1] == ' '))
        at--;
    return at;
}

// Repeats a line or a word elsewhere, which makes nestings that no change of bytes would.
static struct bytes repeat_piece(struct bytes text, uint8_t *copy)
{
    bool in_words = mutation_choice(2);
    size_t from = choose_break(text, in_words), to = choose_break(text, in_words), size = 0;
    for (uint8_t last = 0;
         from + size < text.size && size < GROWTH && last != '\n' && !(in_words && last == ' ');)
        last = text.data[from + size++];
    memcpy(copy + to, text.data + from, size);
    memcpy(copy + to + size, text.data + to, text.size - to);
    return (struct bytes){copy, text.size + size};
}

static struct bytes mutate_part(const struct input *input, const struct part *part)
{
    size_t size = part->bytes.size;
    bool is_json = text_ends_with(part->name, ".json");
    struct bytes json = is_json && mutation_choice(8) ? mutate_json_lines(input->arena, part->bytes)
                                                      : (struct bytes){0};
    if (json.size)
        return json;

    uint8_t *copy = memcpy(must(arena_alloc(input->arena, size + GROWTH)), part->bytes.data, size);
    bool is_text = is_json || part_detail(part, "text") || text_ends_with(part->name, ".txt") ||
                   text_ends_with(part->name, ".map") || text_equal(part->name, "maps");
    uint64_t way = mutation_choice(20);
    if (size && way < 6 && part_detail(part, "text"))
        return repeat_piece(part->bytes, copy);
    if (!size || is_text || (way == 0 && !part_detail(part, "memory")))
        return (struct bytes){copy, LLVMFuzzerMutate(copy, size, size + GROWTH)};

    // All else stays where it is, or every offset into the part would go wrong at once.
    size_t offset = choose_offset(part->bytes);
    if (way == 1)
        return (struct bytes){copy, offset};
    if (way == 2) {
        put_long_number(copy + offset, size - offset);
    } else if (way < 11) {
        put_value(input, part, copy);
    } else {
        offset = way < 14 ? 0 : offset & ~(size_t)7;
        size_t window = way < 14 ? size : min_u64(WINDOW, size - offset);
        if (LLVMFuzzerMutate(copy + offset, window, window) < window && way < 14)
            return mutate_part(input, part);
    }
    return (struct bytes){copy, size};
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    SCRATCH_ARENA(arena);
    memcpy(chance + 1, &seed, sizeof seed);
    struct input input = input_split(&arena, (struct bytes){data, size});
    const struct part *part = choose_part(&input);
    if (!part)
        return size;
    struct bytes old = part->bytes, changed = mutate_part(&input, part);
    if (size - old.size + changed.size > max_size)
        return size;
    uint8_t *start = data + (old.data - data);
    uint32_t new_size = (uint32_t)changed.size;
    memmove(start + changed.size, start + old.size, size - old.size - (size_t)(start - data));
    memcpy(start, changed.data, changed.size);
    memcpy(start - sizeof new_size, &new_size, sizeof new_size);
    return size - old.size + changed.size;
}
