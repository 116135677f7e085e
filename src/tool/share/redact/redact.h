/* redact.h: a copy of a document that gives nothing private away.
 *
 * Only what a rule knows to be safe is copied, so a new field is left out until it gets a rule in
 * rules.c. Sentences are copied only as far as they are Inquest's own words (sentences.c).
 * A signature is made afresh from what is left, since a hash would confirm a guess at the rest.
 * Build IDs and offsets stay, so whoever has the symbols can name the frames again. */
#pragma once

#include "tool/share/tree.h"

#define HIDDEN "…" // stands for what was removed

enum redaction {
    REDACT_NOTHING,
    REDACT_VALUES, // and messages, source text, arguments, the environment and folders
    REDACT_NAMES,  // also the names of functions and files outside system packages
};

// The caller owns the result. It is an empty object for a format that has no rules.
json_t *redact_document(const json_t *document, enum redaction level);
