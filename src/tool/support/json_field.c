#include "tool/support/json_field.h"

#include "tool/support/must.h"

#include <stdlib.h>
#include <string.h>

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

uint64_t element_address(const json_t *value)
{
    const char *text = json_string_value(value);
    char *end = NULL;
    uint64_t address = text && strncmp(text, "0x", 2) == 0 ? strtoull(text, &end, 16) : 0;
    return end && !*end ? address : 0;
}

uint64_t field_address(const json_t *object, const char *key)
{
    return element_address(json_object_get(object, key));
}
