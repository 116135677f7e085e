#include "fuzz/mutate.h"

#include "engine/base/writer.h"
#include "tool/support/must.h"

#include <jansson.h>
#include <stdlib.h>

struct slot {
    json_t *holder, *value;
    const char *key; // NULL in an array
    size_t index;
};
typedef VECTOR(struct slot) slots;

static void list_slots(struct arena *arena, json_t *holder, slots *out)
{
    struct slot slot = {holder};
    json_object_foreach(holder, slot.key, slot.value)
    {
        must_push(arena, out, slot);
        list_slots(arena, slot.value, out);
    }
    slot.key = NULL;
    json_array_foreach(holder, slot.index, slot.value)
    {
        must_push(arena, out, slot);
        list_slots(arena, slot.value, out);
    }
}

static json_t *mutated_string(const char *old)
{
    char text[512];
    size_t size = strnlen(old, sizeof text / 2);
    memcpy(text, old, size);
    return json_stringn(text, LLVMFuzzerMutate((uint8_t *)text, size, size + 64));
}

// NULL to remove the value.
static json_t *replacement(const json_t *old, const json_t *other)
{
    static const json_int_t numbers[] = {-1,        -2,         INT32_MAX, INT32_MAX + 1LL, 100000,
                                         INT32_MIN, UINT32_MAX, INT64_MAX, INT64_MIN};
    static const char *const texts[] = {"",  "\033[2J\r", "0xffffffffffffffff",
                                        "/", "é😀",        "`<fuzz>&|\n"};
    uint64_t way = mutation_choice(10);
    if (way < 2)
        return NULL;
    if (way == 2)
        return json_deep_copy(other);
    if (json_is_integer(old))
        return json_integer(way < 7 ? (json_int_t)mutation_choice(way < 5 ? 4 : 40)
                                    : numbers[mutation_choice(COUNT(numbers))]);
    if (json_is_real(old))
        return json_real(way < 5 ? 0 : way < 7 ? -1e308 : 1e308);
    if (json_is_boolean(old))
        return json_boolean(json_is_false(old));
    if (json_is_string(old))
        return way < 6 ? json_string(texts[mutation_choice(COUNT(texts))])
                       : mutated_string(json_string_value(old));
    return way < 5 ? json_array() : way < 7 ? json_object() : json_null();
}

static void mutate_value(struct arena *arena, json_t *root)
{
    slots all = {0};
    list_slots(arena, root, &all);
    if (!all.count)
        return;
    struct slot slot = all.items[mutation_choice(all.count)];
    struct slot other = all.items[mutation_choice(all.count)];
    if (slot.key && other.key && mutation_choice(8) == 0) { // a member that this object lacked
        json_object_set_new(slot.holder, must(arena_strdup(arena, other.key)),
                            json_deep_copy(other.value));
        return;
    }
    if (!slot.key && mutation_choice(3) == 0) {
        json_array_insert_new(slot.holder, slot.index, json_deep_copy(slot.value));
        return;
    }
    json_t *value = replacement(slot.value, other.value);
    if (slot.key && value)
        json_object_set_new(slot.holder, slot.key, value);
    else if (slot.key)
        json_object_del(slot.holder, slot.key);
    else if (value)
        json_array_set_new(slot.holder, slot.index, value);
    else
        json_array_remove(slot.holder, slot.index);
}

struct bytes mutate_json_lines(struct arena *arena, struct bytes text)
{
    const char *all = (const char *)text.data;
    size_t start = mutation_choice(text.size), end = start;
    while (start > 0 && all[start - 1] != '\n')
        start--;
    while (end < text.size && all[end] != '\n')
        end++;
    json_t *root = json_loadb(all + start, end - start, 0, NULL);
    if (!root)
        return (struct bytes){0};
    mutate_value(arena, root);
    char *line = must(json_dumps(root, 0));
    struct writer out = writer_to_arena(arena);
    writer_put(&out, all, start);
    writer_puts(&out, line);
    writer_put(&out, all + end, text.size - end);
    free(line);
    json_decref(root);
    return (struct bytes){(const uint8_t *)out.data, out.length};
}
