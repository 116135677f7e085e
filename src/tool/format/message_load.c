#include "tool/format/message_load.h"

#include "engine/base/map.h"
#include "engine/base/text.h"
#include "tool/support/json_field.h"
#include "tool/support/must.h"

enum { DEEPEST_MESSAGE = 8 };

extern const char __start_inquest_messages[], __stop_inquest_messages[];

const struct message_kind *message_next_kind(const struct message_kind *kind)
{
    const char *at = kind ? strchr(message_template(kind), '\0') : __start_inquest_messages;
    while (at < __stop_inquest_messages && !*at)
        at++;
    return at < __stop_inquest_messages ? (const struct message_kind *)at : NULL;
}

static const struct message_kind *kind_named(const char *id)
{
    static struct arena arena;
    static struct map by_id;
    if (id && !by_id.count)
        for (const struct message_kind *kind = NULL; (kind = message_next_kind(kind));)
            must(map_put(&arena, &by_id, hash_text(HASH_START, kind->id), (void *)kind));
    const struct message_kind *kind = id ? map_get(&by_id, hash_text(HASH_START, id)) : NULL;
    return kind && text_equal(kind->id, id) ? kind : NULL;
}

static struct message *load(struct arena *arena, const json_t *saved, int depth);

static struct message_arg load_list(struct arena *arena, enum arg_type type, const json_t *array,
                                    int depth)
{
    text_list *texts = must(arena_new(arena, text_list));
    message_list *messages = must(arena_new(arena, message_list));
    for (struct elements each = {.array = array}; elements_next(&each);) {
        const struct message *message = load(arena, each.value, depth + 1);
        if (type == ARG_MESSAGE && message)
            must_push(arena, messages, message);
        else if (json_is_string(each.value))
            must_push(arena, texts, element_text(arena, each.value));
    }
    return type == ARG_MESSAGE ? arg_messages(messages) : arg_texts(texts);
}

static struct message_arg load_arg(struct arena *arena, enum arg_type type, const json_t *value,
                                   int depth)
{
    const char *text = json_string_value(value);
    if (text_equal(text, HIDDEN))
        return arg_text(HIDDEN);
    if (type == ARG_ADDRESS)
        return arg_number((int64_t)element_address(value));
    if (type == ARG_REAL)
        return arg_real(json_number_value(value));
    if (type < ARG_ADDRESS || (type == ARG_TEXT && json_is_integer(value)))
        return arg_number(json_is_true(value) ? 1 : json_integer_value(value));
    if (json_is_array(value))
        return load_list(arena, type, value, depth);
    if (type != ARG_MESSAGE)
        return arg_text(text ? element_text(arena, value) : NULL);
    const struct message *inner = load(arena, value, depth + 1);
    return inner || !value ? arg_message(inner) : arg_text(HIDDEN);
}

static struct message *load(struct arena *arena, const json_t *saved, int depth)
{
    const struct message_kind *kind = kind_named(field_string(saved, "id"));
    if (!kind || depth > DEEPEST_MESSAGE)
        return NULL;
    struct message_parameter parameters[MESSAGE_ARG_LIMIT];
    int count = message_parameters(kind, parameters);
    struct message_arg *args = must(arena_array(arena, struct message_arg, kind->arity - '0' + 1));
    const json_t *values = json_object_get(saved, "args");
    for (int i = 0; i < count; i++)
        args[i] =
            load_arg(arena, parameters[i].type, json_object_get(values, parameters[i].name), depth);
    struct message message = {
        .kind = kind, .args = args, .uncertain = field_flag(saved, "uncertain")};
    return must(arena_copy(arena, &message, sizeof message));
}

const struct message *message_load(struct arena *arena, const json_t *saved, const char *text)
{
    struct message *message = load(arena, saved, 0);
    if (!message)
        return message_of_saved_text(arena, text);
    message->saved_text = must_copy_text(arena, text);
    return message;
}
