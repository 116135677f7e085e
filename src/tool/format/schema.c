#include "tool/format/schema.h"

#include "engine/base/text.h"
#include "tool/support/must.h"

enum { LEVELS_DOWN_TO_FIELDS = 4 };

struct schema {
    struct json json;
    struct arena *arena;
    VECTOR(const struct shape *) named; // which go in $defs
};

// As the JSON has a message. Its arguments are each id's own.
struct saved_message {
    const char *id, *args, *text;
    bool uncertain;
};
static const struct shape message_shape = SHAPE(
    "message", struct saved_message,
    {"id", AT(struct saved_message, id), .presence = REQUIRED, .about = "Stable"},
    {"args", .type = FIELD_POINTER, .presence = REQUIRED,
     .about = "By name: numbers, flags, texts, messages, and lists of the last two"},
    {"text", AT(struct saved_message, text)}, {"uncertain", AT(struct saved_message, uncertain)});

static void put_object(struct schema *s, const struct shape *shape);

static void put_reference(struct schema *s, const struct shape *shape)
{
    bool is_known = false;
    vector_for_each (known, &s->named)
        is_known |= *known == shape;
    if (!is_known)
        must_push(s->arena, &s->named, shape);
    json_put_string(&s->json, "$ref", arena_printf(s->arena, "#/$defs/%s", shape->name));
}

static void put_type(struct schema *s, const struct field *field)
{
    static const char *const types[] = {
        [FIELD_FLAG] = "boolean",  [FIELD_UNSIGNED] = "integer", [FIELD_SIGNED] = "integer",
        [FIELD_INDEX] = "integer", [FIELD_ADDRESS] = "string",   [FIELD_REAL] = "number",
        [FIELD_TEXT] = "string",   [FIELD_MESSAGE] = "string",   [FIELD_PREDICATE] = "boolean",
    };
    const struct shape *shape = field->shape;
    if (shape && shape->format)
        json_put_string(&s->json, "$comment",
                        arena_printf(s->arena, "See %s.schema.json", shape->name));
    else if (shape && shape->name)
        put_reference(s, shape);
    else if (shape)
        put_object(s, shape);
    else if (field->type != FIELD_POINTER)
        json_put_string(&s->json, "type", field->choices ? "string" : types[field->type]);
    if (field->type == FIELD_ADDRESS)
        json_put_string(&s->json, "pattern", "^0x[0-9a-f]+$");
    if (field->choices)
        json_put_strings(&s->json, "examples", field->choices, texts_count(field->choices));
}

static void put_property(struct schema *s, const struct field *field)
{
    json_begin_object(&s->json, field->key);
    json_put_string(&s->json, "description", field->about);
    if (field_is_list(field)) {
        json_put_string(&s->json, "type", "array");
        json_begin_object(&s->json, "items");
    }
    put_type(s, field);
    if (field_is_list(field))
        json_end_object(&s->json);
    json_end_object(&s->json);
}

static void put_properties(struct schema *s, const struct shape *shape, text_list *required)
{
    shape_for_each (field, shape) {
        struct field data = {.type = FIELD_OBJECT, .shape = &message_shape};
        if (!field->key) {
            put_properties(s, field->shape, required);
            continue;
        }
        if (field->presence == REQUIRED)
            must_push(s->arena, required, field->key);
        if (field->type != FIELD_FINDINGS)
            put_property(s, field);
        if (field->type == FIELD_FINDINGS || (field->type == FIELD_MESSAGE && !field->is_finding)) {
            struct message_key key = field_message_key(field);
            data.key = field->type == FIELD_FINDINGS ? field->key : key.text;
            data.about = field->type == FIELD_FINDINGS ? field->about : NULL;
            data.is_vector = field->is_vector || field->type == FIELD_FINDINGS;
            put_property(s, &data);
        }
    }
}

static void put_object(struct schema *s, const struct shape *shape)
{
    text_list required = {0};
    json_put_string(&s->json, "type", "object");
    json_begin_object(&s->json, "properties");
    if (shape->format) {
        json_begin_object(&s->json, "format");
        json_put_string(&s->json, "const", shape->format);
        json_end_object(&s->json);
        json_begin_object(&s->json, "version");
        json_put_integer(&s->json, "const", shape->version);
        json_end_object(&s->json);
        must_push(s->arena, &required, "format");
        must_push(s->arena, &required, "version");
    }
    put_properties(s, shape, &required);
    json_end_object(&s->json);
    if (required.count)
        json_put_strings(&s->json, "required", required.items, required.count);
}

void schema_write(struct writer *out, const struct answer_kind *kind)
{
    SCRATCH_ARENA(scratch);
    struct schema s = {.json = {.out = out, .indented_levels = 2}, .arena = &scratch};
    json_begin_object(&s.json, NULL);
    json_put_string(&s.json, "$schema", "https://json-schema.org/draft/2020-12/schema");
    json_put_string(&s.json, "title", kind->title);
    put_object(&s, kind->shape);
    json_begin_object(&s.json, "$defs");
    s.json.indented_levels = LEVELS_DOWN_TO_FIELDS;
    for (size_t i = 0; i < s.named.count; i++) { // which grows meanwhile
        json_begin_object(&s.json, s.named.items[i]->name);
        put_object(&s, s.named.items[i]);
        json_end_object(&s.json);
    }
    json_end_object(&s.json);
    json_end_object(&s.json);
}
