#include "tool/support/option_words.h"

#include "engine/base/text.h"
#include "tool/support/must.h"

#include <stdlib.h>

static void add_option(struct arena *arena, text_list *words, const struct field *field,
                       const char *value)
{
    bool is_joined = field->choices && value && *value;
    must_push(
        arena, words,
        arena_printf(arena, "--%s%s%s", field->key, is_joined ? "=" : "", is_joined ? value : ""));
    if (value && !field->choices)
        must_push(arena, words, value);
}

static void add_options(struct arena *arena, text_list *words, const struct shape *shape,
                        const char *object)
{
    shape_for_each (field, shape) {
        const void *member = object + field->offset;
        if (field->shape)
            add_options(arena, words, field->shape, member);
        else if (field->is_vector)
            vector_for_each (text, (const text_list *)member)
                add_option(arena, words, field, *text);
        else if (field->type == FIELD_TEXT && *(const char *const *)member)
            add_option(arena, words, field, *(const char *const *)member);
        else if (field->type == FIELD_FLAG && *(const bool *)member)
            add_option(arena, words, field, NULL);
        else if (field->type == FIELD_REAL && *(const double *)member > 0)
            add_option(arena, words, field, arena_printf(arena, "%g", *(const double *)member));
        else if (field->type == FIELD_UNSIGNED && *(const uint64_t *)member)
            add_option(arena, words, field, arena_printf(arena, "%lu", *(const uint64_t *)member));
    }
}

text_list option_words(struct arena *arena, const struct shape *shape, const void *object,
                       const char *const *operands)
{
    text_list words = {0};
    add_options(arena, &words, shape, object);
    if (operands)
        must_push(arena, &words, "--");
    for (; operands && *operands; operands++)
        must_push(arena, &words, *operands);
    return words;
}

// Returns how many words the first option takes; 0 if it is not the shape's, or lacks its value.
static size_t load_option(struct arena *arena, const struct shape *shape, const char *const *words,
                          char *object)
{
    const char *name = words[0] + strlen("--"), *end = name + strcspn(name, "=");
    shape_for_each (field, shape) {
        void *member = object + field->offset;
        size_t used = field->shape ? load_option(arena, field->shape, words, member) : 0;
        if (used)
            return used;
        if (!field->key || !text_starts_with(name, field->key) || name + strlen(field->key) != end)
            continue;
        bool is_one_word = *end || field->choices || field->type == FIELD_FLAG;
        const char *value = is_one_word ? end + (*end == '=') : words[1];
        if (!value)
            return 0;
        if (field->is_vector)
            must_push(arena, (text_list *)member, value);
        else if (field->type == FIELD_TEXT)
            *(const char **)member = value;
        else if (field->type == FIELD_FLAG)
            *(bool *)member = true;
        else if (field->type == FIELD_REAL)
            *(double *)member = strtod(value, NULL);
        else
            *(uint64_t *)member = strtoull(value, NULL, 10);
        return is_one_word ? 1 : 2;
    }
    return 0;
}

const char *const *option_words_load(struct arena *arena, const struct shape *shape,
                                     const char *const *words, void *object)
{
    for (size_t used; *words && !text_equal(*words, "--"); words += used)
        if (!text_starts_with(*words, "--") || !(used = load_option(arena, shape, words, object)))
            return NULL;
    return *words ? words + 1 : words;
}

struct bytes words_pack(struct arena *arena, text_list words)
{
    struct writer out = writer_to_arena(arena);
    vector_for_each (word, &words)
        writer_put(&out, *word, strlen(*word) + 1);
    must(!out.error);
    return (struct bytes){(const uint8_t *)out.data, out.length};
}

const char *const *words_unpack(struct arena *arena, struct bytes packed)
{
    text_list words = {0};
    for (struct cursor c = cursor_over(packed); cursor_left(&c);)
        must_push(arena, &words, cursor_string(&c));
    must_push(arena, &words, NULL);
    return words.items;
}
