#include "tool/format/load.h"

#include "engine/base/text.h"
#include "tool/format/message_load.h"
#include "tool/support/json_field.h"
#include "tool/support/must.h"

#include <math.h>

static void load_members(struct arena *arena, const struct shape *shape, const json_t *saved,
                         void *object);

static int64_t choice_of(const struct field *field, const char *name)
{
    for (int64_t i = 0; field->choices[i]; i++)
        if (text_equal(name, field->choices[i]))
            return i;
    return 0;
}

// One that its member cannot hold becomes the nearest that it can.
static int64_t integer_of(const struct field *field, const json_t *value)
{
    if (field->type == FIELD_ADDRESS)
        return (int64_t)element_address(value);
    if (field->choices)
        return choice_of(field, json_string_value(value));
    int64_t number = json_integer_value(value);
    int64_t most = (int64_t)zero_extend(UINT64_MAX, (unsigned)field->size) >> 1 & INT64_MAX;
    if (field->type == FIELD_INDEX && (!json_is_integer(value) || number < 0))
        return -1;
    int64_t least = field->type == FIELD_SIGNED ? -most : 0;
    return number < least ? least : number > most ? most : number;
}

static bool has_type(const struct field *field, const json_t *value)
{
    switch (field->type) {
    case FIELD_FLAG:
        return json_is_boolean(value);
    case FIELD_REAL:
        return json_is_number(value);
    case FIELD_OBJECT:
    case FIELD_POINTER:
        return json_is_object(value);
    case FIELD_UNSIGNED:
    case FIELD_SIGNED:
    case FIELD_INDEX:
        return field->choices ? json_is_string(value) : json_is_integer(value);
    default:
        return json_is_string(value);
    }
}

// `data` has a message's id and arguments.
static void load_value(struct arena *arena, const struct field *field, const json_t *value,
                       const json_t *data, void *member)
{
    const char *text = json_string_value(value);
    text = text || field->presence != REQUIRED ? text : "";
    if (field->type == FIELD_FLAG)
        *(bool *)member = json_is_true(value);
    else if (field->type == FIELD_REAL)
        *(double *)member = json_is_number(value)       ? json_number_value(value)
                            : field->presence == ALWAYS ? NAN
                                                        : 0;
    else if (field->type == FIELD_TEXT)
        *(const char **)member = must_copy_text(arena, text);
    else if (field->type == FIELD_MESSAGE)
        *(const struct message **)member = text ? message_load(arena, data, text) : NULL;
    else if (field->type == FIELD_OBJECT)
        load_members(arena, field->shape, value, member);
    else if (field->type == FIELD_POINTER)
        *(void **)member = json_is_object(value) ? fields_load(arena, field->shape, value) : NULL;
    else
        memcpy(member, &(int64_t){integer_of(field, value)}, field->size);
}

// It lies later than `index` if someone has deleted a sentence, and nowhere if they changed one.
static const json_t *finding_worded(const json_t *findings, size_t index, const json_t *words)
{
    enum { MOST_DELETED = 64 };
    for (size_t i = index; i < min_u64(json_array_size(findings), index + MOST_DELETED); i++)
        if (json_equal(json_object_get(json_array_get(findings, i), "text"), words))
            return json_array_get(findings, i);
    return NULL;
}

// A finding's place among them all follows from the fields before it.
static const json_t *message_data(const struct shape *shape, const struct field *field,
                                  const json_t *saved, size_t index)
{
    if (field->type != FIELD_MESSAGE)
        return NULL;
    if (!field->is_finding) {
        const json_t *data = json_object_get(saved, field_message_key(field).text);
        return field->is_vector ? json_array_get(data, index) : data;
    }
    const json_t *words = json_object_get(saved, field->key);
    words = field->is_vector ? json_array_get(words, index) : words;
    shape_for_each (other, shape) {
        const json_t *value = other->key ? json_object_get(saved, other->key) : NULL;
        if (other->type == FIELD_FINDINGS)
            return finding_worded(value, index, words);
        if (other < field && other->is_finding)
            index += other->is_vector ? json_array_size(value) : json_is_string(value);
    }
    return NULL;
}

void field_load(struct arena *arena, const struct shape *shape, const struct field *field,
                const json_t *saved, void *object)
{
    if (field->type == FIELD_PREDICATE || field->type == FIELD_FINDINGS)
        return;
    const json_t *value = field->key ? json_object_get(saved, field->key) : saved;
    char *member = (char *)object + field->offset;
    if (field->flag && (field_is_list(field) ? json_is_array(value) : has_type(field, value)))
        ((bool *)object)[field->flag - 1] = true;
    if (!field_is_list(field)) {
        load_value(arena, field, value, value ? message_data(shape, field, saved, 0) : NULL,
                   member);
        return;
    }
    size_t count = field->length ? field->length : json_array_size(value);
    struct field_vector all = {.items = member, .capacity = count};
    if (field->is_vector)
        all.items = count ? must(arena_alloc_array(arena, count, field->size)) : NULL;
    for (size_t i = 0; i < count; i++) {
        // An embedded object keeps its place whatever it is, since indices may point at it.
        const json_t *element = json_array_get(value, i);
        if (has_type(field, element) || field->length || field->type == FIELD_OBJECT)
            load_value(arena, field, element, message_data(shape, field, saved, i),
                       all.items + all.count++ * field->size);
    }
    if (field->is_vector)
        memcpy(member, &all, sizeof all);
}

static void load_members(struct arena *arena, const struct shape *shape, const json_t *saved,
                         void *object)
{
    shape_for_each (field, shape)
        field_load(arena, shape, field, saved, object);
    if (shape->validate)
        shape->validate(object);
}

void *fields_load(struct arena *arena, const struct shape *shape, const json_t *saved)
{
    void *object = must(arena_alloc(arena, shape->size));
    load_members(arena, shape, saved, object);
    return object;
}

bool document_check(const struct shape *shape, const json_t *saved, struct error *err)
{
    uint64_t version = field_count(saved, "version");
    if (!text_equal(field_string(saved, "format"), shape->format))
        return FAIL(err, "wrong-format", "it is not an {format:word}", shape->format);
    if (version == 0)
        return FAIL(err, "no-version", "its version is missing, or is not a whole number");
    return version <= shape->version ||
           FAIL(err, "later-version",
                "it is an {format:word} of version {version:number}, and this inquest reads up to "
                "{known:number}",
                shape->format, version, shape->version);
}

void *document_load(struct arena *arena, const struct shape *shape, const json_t *saved,
                    struct error *err)
{
    return document_check(shape, saved, err) ? fields_load(arena, shape, saved) : NULL;
}
