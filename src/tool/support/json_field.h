/* json_field.h: reads fields from JSON that Jansson parsed and nobody vouches for.
 *
 * A field that is missing or of another type reads as NULL, 0 or empty, as does any field of what
 * is no object. */
#pragma once

#include "engine/base/arena.h"

#include <jansson.h>

// A copy in the arena.
const char *field_text(struct arena *arena, const json_t *object, const char *key);
const char *element_text(struct arena *arena, const json_t *value);

// Not a copy: it lasts as long as the field.
static inline const char *field_string(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

// 0 for a negative number too.
uint64_t field_count(const json_t *object, const char *key);
double field_number(const json_t *object, const char *key);
bool field_flag(const json_t *object, const char *key);

// A hex string, as json_put_address writes it.
uint64_t element_address(const json_t *value);
uint64_t field_address(const json_t *object, const char *key);

// Walks the array under a key:
//     for (struct elements each = field_elements(object, key); elements_next(&each);)
struct elements {
    const json_t *array, *value;
    size_t taken;
};

static inline struct elements field_elements(const json_t *object, const char *key)
{
    return (struct elements){.array = json_object_get(object, key)};
}

static inline bool elements_next(struct elements *elements)
{
    elements->value = json_array_get(elements->array, elements->taken++);
    return elements->value != NULL;
}
