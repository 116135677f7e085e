/* json_dom.h: documents as Jansson's trees, in which form they are finished and redacted.
 *
 * A tree keeps the fields that this version does not know, which the report's model cannot. */
#pragma once

#include "engine/report/render.h"
#include "tool/support/json_field.h"

// Parses what one of our own writers wrote. The caller owns the result, which is never NULL.
json_t *dom_from_writer(struct writer *written);
json_t *dom_from(const struct shape *shape, const void *object);

void dom_write(struct writer *out, const json_t *tree, unsigned indented_levels);

// Takes the value over. NULL sets nothing.
void dom_set(json_t *object, const char *key, json_t *value);
void dom_append(json_t *array, json_t *value);

// NULL for NULL. Broken UTF-8 is mended when the tree is written.
json_t *dom_text(const char *text);

// The crash of a report's first process, or NULL.
const json_t *dom_first_crash(const json_t *report);

// Signs the process's crash afresh, from what the tree now holds. Returns the process as it was
// loaded for that, or NULL if it has no crash.
const struct report_process *dom_sign(struct arena *scratch, json_t *process);

// Walks an object's fields, as json_object_foreach does for one that is not const.
struct members {
    const json_t *object, *value;
    const char *key;
    void *position;
};

bool members_next(struct members *members);
