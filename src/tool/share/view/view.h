/* view.h: what a person reads of each of Inquest's JSON documents.
 *
 * A view is given the JSON, which may be redacted, saved by another version, or hostile. It sets
 * out the fields that it knows, and lists any others as they are, so none is lost on the reader. */
#pragma once

#include "tool/share/document/document.h"
#include "tool/share/tree.h"

typedef void view(struct document *d, const json_t *document);

view view_report, view_groups, view_check;

// A report within another document, which says the rest itself.
view view_inner_report;

// Lists the object's fields but for those in `known`, which has a space between each two.
// `process` is the one that any stacks among them belong to, or NULL.
void view_other_fields(struct document *d, const json_t *object, const char *known,
                       const struct report_process *process);

// The same for each object in the array under `key`.
void view_other_fields_of_each(struct document *d, const json_t *object, const char *key,
                               const char *known);

// What the answer lacks, the document's other fields, and the version.
void view_ending(struct document *d, const json_t *document, const char *known);

// A note for each text in the array, or for each piece of advice.
void view_notes(struct document *d, const char *label, const json_t *object, const char *key);
void view_advice(struct document *d, const json_t *object);

// Says what was removed, if the document is redacted.
void view_redaction(struct document *d, const json_t *document);

// A string, number or boolean as text, or an array of them with `joint` between. NULL if empty.
const char *view_text(struct document *d, const json_t *value, const char *joint);

// An array of words as a shell command. NULL if it has none.
const char *view_command(struct document *d, const json_t *words);

// "1 file", "1,200 files".
const char *view_count(struct document *d, uint64_t count, const char *one, const char *many);

static inline const char *text_or(const char *text, const char *otherwise)
{
    return text ? text : otherwise;
}
