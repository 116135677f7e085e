/* load.h: reads JSON back into the struct that a shape describes.
 *
 * The JSON is untrusted. What is unknown or of the wrong type is left out, and a shape's own
 * `validate` puts every index in range, so any view can take the result. It lives in the arena. */
#pragma once

#include "engine/base/error.h"
#include "engine/base/fields.h"

#include <jansson.h>

// Never NULL: what is no object loads as an empty one.
void *fields_load(struct arena *arena, const struct shape *shape, const json_t *saved);

// One field, into an object that is there already.
void field_load(struct arena *arena, const struct shape *shape, const struct field *field,
                const json_t *saved, void *object);

// Whether it has the shape's format, and a version that this build reads.
bool document_check(const struct shape *shape, const json_t *saved, struct error *err);

// NULL if that check fails.
void *document_load(struct arena *arena, const struct shape *shape, const json_t *saved,
                    struct error *err);
