#include "tool/support/json_field.h"

#include "tool/support/must.h"

#include <stdlib.h>

const char *element_text(struct arena *arena, const json_t *value)
{
    return json_is_string(value) ? must(arena_strdup(arena, json_string_value(value))) : NULL;
}

const char *field_text(struct arena *arena, const json_t *object, const char *key)
{
    return element_text(arena, json_object_get(object, key));
}

uint64_t field_count(const json_t *object, const char *key)
{
    json_int_t value = json_integer_value(json_object_get(object, key));
    return value < 0 ? 0 : (uint64_t)value;
}

double field_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

bool field_flag(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

uint64_t field_address(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? strtoull(text, NULL, 16) : 0;
}
