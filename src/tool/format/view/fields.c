// What all views share, and above all the listing of fields that a view knows nothing of.
#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/format/load.h"
#include "tool/format/view/view.h"
#include "tool/support/must.h"

#include <ctype.h>

enum { DEEPEST_FIELD = 8, MOST_COLUMNS = 8 };

static const char *view_text(struct document *d, const json_t *value, const char *joint)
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

const char *view_command(struct document *d, const text_list *words)
{
    struct writer line = writer_to_arena(d->arena);
    vector_for_each (word, words)
        writer_printf(&line, "%s%s", line.length ? " " : "",
                      text_equal(*word, HIDDEN) ? *word : shell_quote(d->arena, *word));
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
    const json_t *saved_process; // from which that is loaded when it is needed
    struct table facts;
};

static void flush_facts(struct listing *listing)
{
    document_table(listing->d, &listing->facts);
    listing->facts = table_of_facts();
}

static void list_value(struct listing *listing, const char *label, const json_t *value, int depth);

static void list_members(struct listing *listing, const char *label, const json_t *object,
                         int depth)
{
    struct document *d = listing->d;
    bool is_stack = listing->process && json_is_array(json_object_get(object, "frames"));
    for (struct members each = {.object = object}; members_next(&each);)
        if (!(is_stack && text_equal(each.key, "frames")))
            list_value(listing, label_of(d, label, each.key), each.value, depth + 1);
    if (is_stack) {
        struct report_thread *stack = fields_load(d->arena, &report_thread_shape, object);
        report_validate_thread(stack, listing->process->modules.count);
        flush_facts(listing);
        document_fold(d, label, true);
        document_stack(d, listing->process, stack, NO_FRAME);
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
        list_members(listing, label, value, depth);
    for (struct elements each = {value}; elements_next(&each);)
        if (json_is_object(each.value) || json_is_array(each.value))
            list_value(listing, document_printf(d, "%s %zu", label, each.taken), each.value,
                       depth + 1);
}

void view_listed_fields(struct document *d, const struct shape *shape, const void *object,
                        const struct report_process *process)
{
    struct listing listing = {.d = d, .process = process, .facts = table_of_facts()};
    shape_for_each (field, shape) {
        if (!field->is_listed)
            continue;
        json_t *alone = dom_from(&(struct shape){.fields = FIELDS(*field)}, object);
        if (json_object_get(alone, field->key))
            list_value(&listing, label_of(d, NULL, field->key), json_object_get(alone, field->key),
                       1);
        json_decref(alone);
    }
    flush_facts(&listing);
}

// The field that has the key, in the shape or in one that is spliced into it.
static const struct field *field_named(const struct shape *shape, const char *key)
{
    shape_for_each (field, shape) {
        const struct field *found = field->key ? NULL : field_named(field->shape, key);
        if (found || text_equal(field->key, key) ||
            (field->type == FIELD_MESSAGE && text_equal(field_message_key(field).text, key)))
            return found ? found : field;
    }
    return NULL;
}

// Its label is made only if something unknown is found in it.
struct nesting {
    const struct nesting *outer;
    const char *key;
    size_t number; // among several, or 0
};

static const char *label_of_nesting(struct document *d, const struct nesting *at)
{
    if (!at)
        return NULL;
    const char *label = label_of(d, label_of_nesting(d, at->outer), at->key);
    return at->number ? document_printf(d, "%s %zu", label, at->number) : label;
}

static void list_unknown(struct listing *listing, const struct shape *shape, const json_t *object,
                         const struct nesting *outer)
{
    static const char *const head[] = {"format", "version", NULL};
    const json_t *outer_process = listing->saved_process;
    if (shape == &report_process_shape)
        listing->saved_process = object, listing->process = NULL;
    for (struct members each = {.object = object}; members_next(&each);) {
        const struct field *field = field_named(shape, each.key);
        struct nesting at = {.outer = outer, .key = each.key};
        if (!field && !(shape->format && text_is_one_of(each.key, head))) {
            if (listing->saved_process && !listing->process)
                listing->process =
                    fields_load(listing->d->arena, &report_process_shape, listing->saved_process);
            list_value(listing, label_of_nesting(listing->d, &at), each.value, 1);
        } else if (field && field->shape) {
            list_unknown(listing, field->shape, each.value, &at);
            for (struct elements element = {.array = each.value}; elements_next(&element);) {
                at.number = json_array_size(each.value) > 1 ? element.taken : 0;
                list_unknown(listing, field->shape, element.value, &at);
            }
        }
    }
    if (shape == &report_process_shape)
        listing->saved_process = outer_process, listing->process = NULL;
}

void view_ending(struct document *d, const struct shape *shape, const json_t *saved)
{
    struct listing listing = {.d = d, .facts = table_of_facts()};
    // A report's text is the same wherever it was written.
    if (d->form != &text_form || shape != &report_shape)
        list_unknown(&listing, shape, saved, NULL);
    flush_facts(&listing);
    const char *level = field_string(saved, "redacted");
    if (level)
        document_note(
            d, "Redacted",
            text_equal(level, "names")
                ? "values, messages, source text and private names were removed; "
                  "`inquest show --debug-dir DIR` names the JSON's frames again"
                : "values (so each argument is ?), messages, source text and folders were removed");
    const char *version = field_string(saved, "tool_version");
    if (d->form != &text_form && shape != &report_shape && version)
        document_paragraph(d, document_printf(d, "Made by Inquest %s.", version));
}

void view_notes(struct document *d, const char *label, const message_list *messages)
{
    vector_for_each (message, messages)
        document_note(d, label, view_words(d, *message));
}

void view_next_step(struct document *d, const struct next_step *step)
{
    if (!step || !step->command)
        return;
    document_note(d, "Next", document_printf(d, "%s:", text_or(view_words(d, step->purpose), "")));
    document_command(d, NULL, step->command);
}

void view_other_step(struct document *d, const char *purpose, const char *command)
{
    document_note(d, "Also", command ? purpose : NULL);
    document_command(d, NULL, command);
}

void view_advice(struct document *d, const struct report_advice *all, size_t count,
                 const struct message *said)
{
    for (size_t i = 0; i < count; i++) {
        const char *problem =
            message_equal(all[i].problem, said) ? NULL : view_words(d, all[i].problem);
        const char *remedy = view_words(d, all[i].remedy);
        if (problem || remedy)
            document_note(d, remedy ? "Next" : "Note",
                          problem && remedy ? document_printf(d, "%s: %s", problem, remedy)
                                            : text_or(problem, remedy));
    }
}
