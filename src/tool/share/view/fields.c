// What all views share, and above all the listing of fields that a view knows nothing of.
#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/share/load.h"
#include "tool/share/redact/redact.h"
#include "tool/share/view/view.h"
#include "tool/support/must.h"

#include <ctype.h>

enum { DEEPEST_FIELD = 8, MOST_COLUMNS = 8 };

const char *view_text(struct document *d, const json_t *value, const char *joint)
{
    if (json_is_string(value))
        return json_string_value(value);
    if (json_is_integer(value))
        return document_printf(d, "%lld", json_integer_value(value));
    if (json_is_real(value))
        return document_printf(d, "%g", json_real_value(value));
    if (json_is_boolean(value))
        return json_is_true(value) ? "yes" : "no";
    struct writer all = writer_to_arena(d->arena);
    for (struct elements each = {value}; elements_next(&each);) {
        const char *text = json_is_array(each.value) ? NULL : view_text(d, each.value, joint);
        writer_puts(&all, text && all.length ? joint : "");
        writer_puts(&all, text_or(text, ""));
    }
    return all.length ? writer_text(&all) : NULL;
}

const char *view_command(struct document *d, const json_t *words)
{
    struct writer line = writer_to_arena(d->arena);
    for (struct elements each = {words}; elements_next(&each);) {
        const char *word = text_or(json_string_value(each.value), "");
        writer_printf(&line, "%s%s", line.length ? " " : "",
                      text_equal(word, HIDDEN) ? word : shell_quote(d->arena, word));
    }
    return line.length ? writer_text(&line) : NULL;
}

const char *view_count(struct document *d, uint64_t count, const char *one, const char *many)
{
    return document_printf(d, "%'lu %s", count, count == 1 ? one : many);
}

// "found_at" under "Block" is "Block: found at".
static const char *label_of(struct document *d, const char *outer, const char *key)
{
    char *label =
        must(arena_strdup(d->arena, outer ? document_printf(d, "%s: %s", outer, key) : key));
    for (char *c = label; (c = strchr(c, '_'));)
        *c = ' ';
    label[0] = (char)toupper((unsigned char)label[0]);
    return label;
}

struct listing {
    struct document *d;
    const struct report_process *process;
    struct table facts;
};

static void flush_facts(struct listing *listing)
{
    document_table(listing->d, &listing->facts);
    listing->facts = table_of_facts();
}

static void list_value(struct listing *listing, const char *label, const json_t *value, int depth);

static void list_members(struct listing *listing, const char *label, const json_t *object,
                         const char *known, int depth)
{
    struct document *d = listing->d;
    bool is_stack = listing->process && label && json_is_array(json_object_get(object, "frames"));
    for (struct members each = {object}; members_next(&each);)
        if (!word_is_listed(each.key, known) && !(is_stack && text_equal(each.key, "frames")))
            list_value(listing, label_of(d, label, each.key), each.value, depth + 1);
    if (is_stack && !word_is_listed("frames", known)) {
        struct report_thread stack =
            report_load_thread(d->arena, object, listing->process->modules.count);
        flush_facts(listing);
        document_fold(d, label, true);
        document_stack(d, listing->process, &stack, NO_FRAME);
        document_end_fold(d);
    }
}

// The columns of an array of objects that hold nothing nested; none for any other value.
static size_t find_columns(const json_t *array, struct column columns[static MOST_COLUMNS])
{
    size_t count = 0;
    for (struct elements row = {array}; elements_next(&row);) {
        if (!json_is_object(row.value))
            return 0;
        for (struct members cell = {row.value}; members_next(&cell);) {
            size_t i = 0;
            while (i < count && !text_equal(columns[i].title, cell.key))
                i++;
            if (i == MOST_COLUMNS || json_is_object(cell.value) || json_is_array(cell.value))
                return 0;
            columns[i] =
                (struct column){cell.key, json_is_number(cell.value) ? CELL_NUMBER : CELL_CODE};
            count += i == count;
        }
    }
    return count;
}

static bool list_as_table(struct listing *listing, const char *label, const json_t *array)
{
    struct document *d = listing->d;
    struct column columns[MOST_COLUMNS];
    struct table table = {columns, find_columns(array, columns)};
    if (!table.column_count)
        return false;
    for (struct elements row = {array}; elements_next(&row);)
        for (size_t i = 0; i < table.column_count; i++)
            table_add(d, &table, view_text(d, json_object_get(row.value, columns[i].title), ""));
    for (size_t i = 0; i < table.column_count; i++)
        columns[i].title = label_of(d, NULL, columns[i].title);
    flush_facts(listing);
    document_fold(d, label, true);
    document_table(d, &table);
    document_end_fold(d);
    return true;
}

static void list_value(struct listing *listing, const char *label, const json_t *value, int depth)
{
    struct document *d = listing->d;
    if (depth > DEEPEST_FIELD) {
        table_add_fact(d, &listing->facts, label, "(nested too deeply to show)");
        return;
    }
    if (list_as_table(listing, label, value))
        return;
    table_add_fact(d, &listing->facts, label, view_text(d, value, ", "));
    if (json_is_object(value))
        list_members(listing, label, value, "", depth);
    for (struct elements each = {value}; elements_next(&each);)
        if (json_is_object(each.value) || json_is_array(each.value))
            list_value(listing, document_printf(d, "%s %zu", label, each.taken), each.value,
                       depth + 1);
}

void view_other_fields(struct document *d, const json_t *object, const char *known,
                       const struct report_process *process)
{
    struct listing listing = {d, process, table_of_facts()};
    list_members(&listing, NULL, object, known, 0);
    flush_facts(&listing);
}

static bool has_other_fields(const json_t *object, const char *known)
{
    for (struct members each = {object}; members_next(&each);)
        if (!word_is_listed(each.key, known))
            return true;
    return false;
}

void view_other_fields_of_each(struct document *d, const json_t *object, const char *key,
                               const char *known)
{
    struct listing listing = {d, NULL, table_of_facts()};
    for (struct elements each = field_elements(object, key); elements_next(&each);)
        if (has_other_fields(each.value, known))
            list_members(&listing, document_printf(d, "%s %zu", key, each.taken - 1), each.value,
                         known, 0);
    flush_facts(&listing);
}

void view_notes(struct document *d, const char *label, const json_t *object, const char *key)
{
    for (struct elements each = field_elements(object, key); elements_next(&each);)
        document_note(d, label, json_string_value(each.value));
}

void view_advice(struct document *d, const json_t *object)
{
    for (struct elements each = field_elements(object, "advice"); elements_next(&each);) {
        const char *problem = field_string(each.value, "problem");
        const char *remedy = field_string(each.value, "remedy");
        if (text_equal(problem, field_string(json_object_get(object, "crash"), "summary")))
            problem = NULL;
        if (problem || remedy)
            document_note(d, remedy ? "Next" : "Note",
                          problem && remedy ? document_printf(d, "%s: %s", problem, remedy)
                                            : text_or(problem, remedy));
    }
    view_other_fields_of_each(d, object, "advice", "id problem remedy module_index");
}

void view_redaction(struct document *d, const json_t *document)
{
    const char *level = field_string(document, "redacted");
    if (level)
        document_note(
            d, "Redacted",
            text_equal(level, "names")
                ? "values, messages, source text and private names were removed; "
                  "`inquest show --debug-dir DIR` names the JSON's frames again"
                : "values (so each argument is ?), messages, source text and folders were removed");
}

void view_ending(struct document *d, const json_t *document, const char *known)
{
    view_notes(d, "Incomplete", document, "incomplete");
    view_redaction(d, document);
    view_other_fields(
        d, document,
        document_printf(d, "format version tool_version incomplete redacted %s", known), NULL);
    if (d->form != &text_form && field_string(document, "tool_version"))
        document_paragraph(
            d, document_printf(d, "Made by Inquest %s.", field_string(document, "tool_version")));
}
