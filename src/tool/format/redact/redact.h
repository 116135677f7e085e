/* redact.h: a copy of a document that gives nothing private away.
 *
 * Only what the document's shape knows to be safe is copied, so a field of a later version is left
 * out. A message is worded again from our own template, without its private arguments.
 * A signature is made afresh from what is left, since a hash would confirm a guess at the rest.
 * Build IDs and offsets stay, so whoever has the symbols can name the frames again. */
#pragma once

#include "tool/format/json_dom.h"

enum redaction {
    REDACT_NOTHING,
    REDACT_VALUES, // and messages, source text, arguments, the environment and folders
    REDACT_NAMES,  // also the names of functions and files outside system packages
};

// The caller owns the result.
json_t *redact_document(const struct shape *shape, const json_t *document, enum redaction level);
