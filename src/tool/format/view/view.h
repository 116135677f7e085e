/* view.h: what a person reads of an answer, and what all views share.
 *
 * A view is given the answer's struct: the command's own, or one that was loaded from JSON, which
 * may be redacted, saved by another version, or hostile. So any member may be missing. */
#pragma once

#include "tool/format/document/document.h"
#include "tool/format/json_dom.h"

// A kind of document that a command answers with.
struct answer_kind {
    const struct shape *shape;
    const char *title;        // of its schema
    unsigned indented_levels; // of its JSON
    void (*view)(struct document *d, const void *answer);
};

extern const struct answer_kind report_answer;

// A report within another document, which may be NULL.
void view_inner_report(struct document *d, const struct report *report);

// Lists the object's fields that are marked `is_listed`. `process` is the one that any stacks among
// them belong to, or NULL.
void view_listed_fields(struct document *d, const struct shape *shape, const void *object,
                        const struct report_process *process);

// What follows any view of saved JSON: what was redacted, and the fields of a later version.
void view_ending(struct document *d, const struct shape *shape, const json_t *saved);

// A note for each.
void view_notes(struct document *d, const char *label, const message_list *messages);
// `said` is a finding that need not be said again, or NULL.
void view_advice(struct document *d, const struct report_advice *all, size_t count,
                 const struct message *said);

// What an answer ends with; and before that, another command of use. Nothing for NULL.
void view_next_step(struct document *d, const struct next_step *step);
void view_other_step(struct document *d, const char *purpose, const char *command);

// As a shell command. NULL if it has no words.
const char *view_command(struct document *d, const text_list *words);

// "1 file", "1,200 files".
const char *view_count(struct document *d, uint64_t count, const char *one, const char *many);

static inline const char *view_words(struct document *d, const struct message *message)
{
    return message_text(d->arena, message);
}

static inline const char *text_or(const char *text, const char *otherwise)
{
    return text ? text : otherwise;
}
