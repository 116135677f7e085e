#include "engine/base/fields.h"

static struct field_vector elements_of(const struct field *field, const void *object)
{
    char *member = (char *)object + field->offset;
    struct field_vector all = {.items = member, .count = field->length ? field->length : 1};
    if (field->is_vector)
        memcpy(&all, member, sizeof all);
    return all;
}

static const void *pointer_at(const void *member)
{
    const void *pointer;
    memcpy(&pointer, member, sizeof pointer);
    return pointer;
}

static int64_t integer_at(const struct field *field, const void *member)
{
    uint64_t value = 0;
    memcpy(&value, member, field->size);
    return field->type == FIELD_SIGNED || field->type == FIELD_INDEX
               ? sign_extend(value, (unsigned)field->size)
               : (int64_t)value;
}

static bool is_there(const struct field *field, const void *object)
{
    const char *member = (const char *)object + field->offset;
    if (field->type == FIELD_PREDICATE || field->type == FIELD_FINDINGS)
        return true;
    if (field->flag || field->when)
        return field->flag ? ((const bool *)object)[field->flag - 1] : field->when(object);
    if (field->type == FIELD_INDEX)
        return integer_at(field, member) >= 0;
    if (field->presence != UNLESS_EMPTY || field->choices || field->type == FIELD_OBJECT ||
        field->length)
        return !field->is_vector || field->presence != UNLESS_EMPTY ||
               elements_of(field, object).count;
    return field->is_vector ? elements_of(field, object).count > 0 : integer_at(field, member) != 0;
}

static void put_words(struct json *json, const char *key, const struct message *message)
{
    SCRATCH_ARENA(scratch);
    char buffer[1024];
    struct writer words = writer_to_buffer(buffer, sizeof buffer);
    message_write(&words, message);
    if (message)
        json_put_string(json, key,
                        words.error ? message_text(&scratch, message) : writer_text(&words));
}

static void put_value(struct json *json, const char *key, const struct field *field,
                      const void *member)
{
    switch (field->type) {
    case FIELD_FLAG:
        return json_put_bool(json, key, *(const bool *)member);
    case FIELD_ADDRESS:
        return json_put_address(json, key, (uint64_t)integer_at(field, member));
    case FIELD_REAL:
        return json_put_number(json, key, *(const double *)member);
    case FIELD_TEXT:
        return json_put_string(json, key, pointer_at(member));
    case FIELD_MESSAGE:
        return put_words(json, key, pointer_at(member));
    case FIELD_OBJECT:
        return key || field->key ? fields_put(json, key, field->shape, member)
                                 : fields_put_members(json, field->shape, member);
    case FIELD_POINTER:
        return pointer_at(member) ? fields_put(json, key, field->shape, pointer_at(member))
                                  : (void)0;
    default:
        return field->choices
                   ? json_put_string(json, key, field->choices[integer_at(field, member)])
                   : json_put_integer(json, key, integer_at(field, member));
    }
}

static void put_message(struct json *json, const char *key, const struct message *message,
                        bool is_finding)
{
    json_begin_object(json, key);
    message_put_members(json, message);
    if (is_finding)
        put_words(json, "text", message);
    if (is_finding || message->uncertain)
        json_put_bool(json, "uncertain", message->uncertain);
    json_end_object(json);
}

// What an earlier release saved has only words.
static bool has_known_message(const struct field *field, const void *object)
{
    struct field_vector all = elements_of(field, object);
    for (size_t i = 0; i < all.count; i++) {
        const struct message *message = pointer_at(all.items + i * field->size);
        if (message && !message_is_saved_text(message))
            return true;
    }
    return false;
}

static void put_messages(struct json *json, const char *key, const struct field *field,
                         const void *object)
{
    struct field_vector all = elements_of(field, object);
    for (size_t i = 0; i < all.count; i++)
        if (pointer_at(all.items + i * field->size))
            put_message(json, key, pointer_at(all.items + i * field->size), field->is_finding);
}

static void put_findings(struct json *json, const char *key, const struct shape *shape,
                         const void *object)
{
    bool is_wanted = false;
    shape_for_each (field, shape)
        is_wanted |= field->is_finding && has_known_message(field, object);
    if (!is_wanted)
        return;
    json_begin_array(json, key);
    shape_for_each (field, shape)
        if (field->is_finding)
            put_messages(json, NULL, field, object);
    json_end_array(json);
}

struct message_key field_message_key(const struct field *field)
{
    struct message_key key;
    buffer_printf(key.text, sizeof key.text, "%s_message%s", field->key,
                  field->is_vector ? "s" : "");
    return key;
}

void field_put(struct json *json, const struct shape *shape, const struct field *field,
               const void *object)
{
    if (!is_there(field, object))
        return;
    if (field->type == FIELD_PREDICATE)
        return json_put_bool(json, field->key, field->when(object));
    if (field->type == FIELD_FINDINGS)
        return put_findings(json, field->key, shape, object);
    struct field_vector all = elements_of(field, object);
    bool is_list = field_is_list(field);
    if (is_list)
        json_begin_array(json, field->key);
    for (size_t i = 0; i < all.count; i++)
        put_value(json, is_list ? NULL : field->key, field, all.items + i * field->size);
    if (is_list)
        json_end_array(json);

    if (field->type != FIELD_MESSAGE || field->is_finding || !has_known_message(field, object))
        return;
    struct message_key key = field_message_key(field);
    if (is_list)
        json_begin_array(json, key.text);
    put_messages(json, is_list ? NULL : key.text, field, object);
    if (is_list)
        json_end_array(json);
}

void fields_put_members(struct json *json, const struct shape *shape, const void *object)
{
    if (shape->format) {
        json_put_string(json, "format", shape->format);
        json_put_integer(json, "version", shape->version);
    }
    shape_for_each (field, shape)
        field_put(json, shape, field, object);
}

void fields_put(struct json *json, const char *key, const struct shape *shape, const void *object)
{
    json_begin_object(json, key);
    fields_put_members(json, shape, object);
    json_end_object(json);
}
