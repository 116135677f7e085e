// The values under the source, and the answers to --print.
#include "engine/base/text.h"
#include "engine/module/label.h"
#include "engine/report/text_writer.h"

enum { PAGE_WIDTH = 120, SHORT_VALUE = 40, MOST_LINES = 2, MOST_UNFOLDED = 64, DEEPEST = 24 };

static const char *shown(struct text_writer *page, const struct report_value *value)
{
    if (!value->value)
        return "?";
    return value->uncertain ? arena_printf(page->scratch, "~%s", value->value) : value->value;
}

size_t text_fitting_size(const char *text, size_t room, const char *joint)
{
    size_t size = 0, at_space = 0;
    for (size_t width = 0; text[size] && (width < room || (text[size] & 0xc0) == 0x80); size++) {
        width += (text[size] & 0xc0) != 0x80;
        at_space = text_starts_with(text + size, joint) && width + strlen(joint) <= room + 1
                       ? size + strlen(joint)
                       : at_space;
    }
    return text[size] && at_space > size / 2 ? at_space : size;
}

static void write_wrapped(struct text_writer *page, const char *text, size_t column)
{
    enum { INDENT = 6 };
    for (int line = 1;; line++, column = INDENT) {
        size_t size =
            text_fitting_size(text, PAGE_WIDTH - 1 - min_u64(column, PAGE_WIDTH / 2), ", ");
        bool is_last = !text[size] || (line == MOST_LINES && !page->style->full);
        text_print(page, TEXT_PLAIN, "%.*s%s", (int)(size - (!is_last && text[size - 1] == ' ')),
                   text, is_last && text[size] ? "…" : "");
        if (is_last)
            return;
        text_print(page, TEXT_PLAIN, "\n%*s", INDENT, "");
        text += size;
    }
}

// Short ones come last, and share a line with whatever leaves them room.
void text_write_variables(struct text_writer *page, const report_values *variables)
{
    size_t column = 0;
    for (int is_short = 0; is_short < 2; is_short++) {
        vector_for_each (variable, variables) {
            const char *text = shown(page, variable);
            size_t lead = text_width_of(variable->name) + strlen(" = ");
            size_t width = lead + text_width_of(text);
            if ((width <= SHORT_VALUE) != is_short)
                continue;
            bool shares = is_short && column && column + width + 4 <= PAGE_WIDTH;
            text_print(page, TEXT_PLAIN, shares ? "    " : "\n  ");
            text_print(page, TEXT_STRONG, "%s", variable->name);
            text_print(page, TEXT_PLAIN, " = ");
            write_wrapped(page, text, shares ? 0 : 2 + lead);
            column = shares ? column + width + 4 : width + 2;
        }
    }
    text_print(page, TEXT_PLAIN, variables->count ? "\n" : "");
}

// A value that is too long for a line gets one for each part, unless those are many and small.
static bool unfolds(const struct report_value *value, size_t column)
{
    size_t count = value->children.count, size = value->value ? text_width_of(value->value) : 0;
    return count && column + size > PAGE_WIDTH && column < DEEPEST * 2 + PAGE_WIDTH / 2 &&
           (count <= MOST_UNFOLDED / 4 || value->children.items[0].name[0] != '[' ||
            size / count > SHORT_VALUE / 2);
}

static void write_parts(struct text_writer *page, const struct report_value *value, int depth)
{
    vector_for_each (part, &value->children) {
        bool is_rest = text_equal(part->name, "...");
        bool is_open = depth < DEEPEST && unfolds(part, (size_t)depth * 2 + strlen(part->name) + 3);
        text_print(page, TEXT_PLAIN, "%*s%s%s%s\n", depth * 2, "", is_rest ? "" : part->name,
                   is_rest   ? ""
                   : is_open ? ":"
                             : " = ",
                   is_open ? "" : shown(page, part));
        if (is_open)
            write_parts(page, part, depth + 1);
    }
}

const char *text_printed_note(struct text_writer *page, const struct report_printed *printed)
{
    enum { COUNTED_AT_A_GLANCE = 4 };
    const struct report_process *process = page->process;
    const struct report_crash *crash = process->crash;
    struct writer note = writer_to_arena(page->scratch);
    bool is_obvious =
        crash && crash->source.count &&
        printed->frame == report_frame_number(process->threads.items, (size_t)crash->source_frame);
    if (printed->has_size && printed->size > COUNTED_AT_A_GLANCE)
        writer_printf(&note, "%'lu elements", printed->size);
    if (printed->has_frame && !is_obvious)
        writer_printf(
            &note, "%sin #%zu%s%s", note.length ? ", " : "", printed->frame,
            printed->function ? " " : "",
            printed->function ? label_of_name(page->scratch, printed->function, LABEL_SHORT) : "");
    return note.length ? writer_text(&note) : NULL;
}

void text_write_printed(struct text_writer *page)
{
    text_print(page, TEXT_PLAIN, page->process->printed.count ? "\n" : "");
    vector_for_each (printed, &page->process->printed) {
        const char *note = text_printed_note(page, printed);
        bool is_open = unfolds(&printed->value, text_width_of(printed->expression) + 5);
        text_print(page, TEXT_PLAIN, "  ");
        text_print(page, TEXT_STRONG, "%s", printed->expression);
        if (printed->error)
            text_print(page, TEXT_ALARM, ": %s", text_words(page, printed->error));
        else if (is_open)
            text_print(page, TEXT_PLAIN, printed->value.uncertain ? " (may be stale):" : ":");
        else
            text_print(page, TEXT_PLAIN, " = %s",
                       printed->value.value ? shown(page, &printed->value) : HIDDEN);
        if (note)
            text_print(page, TEXT_FAINT, "  (%s)", note);
        text_print(page, TEXT_PLAIN, "\n");
        if (is_open)
            write_parts(page, &printed->value, 2);
    }
}
