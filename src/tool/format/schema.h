/* schema.h: a document's JSON Schema, from its shape. docs/schemas holds the results.
 *
 * Choices are only examples there, and objects are open, so that both can grow. */
#pragma once

#include "tool/format/view/view.h"

void schema_write(struct writer *out, const struct answer_kind *kind);
