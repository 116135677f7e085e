// A document for a terminal.
#include "tool/format/document/form.h"
#include "tool/support/must.h"

#include <ctype.h>
#include <string.h>

enum { WIDEST_COLUMN = 48 };

static void write_line(struct document *d, enum text_color color, const char *text)
{
    struct text_writer page = {.out = d->out, .style = &d->style};
    text_print(&page, color, "%s", text);
    writer_puts(d->out, "\n");
}

static void headline(struct document *d, enum tone tone, const char *text)
{
    writer_puts(d->out, d->headlines ? "\n" : "");
    write_line(d, tone == TONE_BAD ? TEXT_ALARM : TEXT_STRONG, text);
}

static void heading(struct document *d, const char *text)
{
    writer_puts(d->out, "\n");
    write_line(d, TEXT_STRONG, text);
}

static void paragraph(struct document *d, const char *text, bool is_lead)
{
    writer_puts(d->out, "  ");
    write_line(d, is_lead ? TEXT_STRONG : TEXT_PLAIN, text);
}

static void note(struct document *d, const char *label, const char *text)
{
    writer_puts(d->out, d->ends_in_note ? "" : "\n");
    writer_printf(d->out, "%c%s: %s\n", tolower(label[0]), label + 1, text);
}

static void code(struct document *d, const char *lines)
{
    for (size_t size; *lines; lines += size + 1) {
        size = strcspn(lines, "\n");
        writer_printf(d->out, "  | %.*s\n", (int)size, lines);
    }
}

static void write_row(struct document *d, const struct table *table, const size_t *widths,
                      const char *const *cells)
{
    size_t owed = 2; // spaces, which a line does not end in
    for (size_t i = 0; i < table->column_count; i++) {
        size_t width = text_width_of(cells[i]), pad = widths[i] > width ? widths[i] - width : 0;
        bool at_right = table->columns[i].kind == CELL_NUMBER;
        owed += at_right ? pad : 0;
        if (width) {
            writer_repeat(d->out, ' ', owed);
            writer_puts(d->out, cells[i]);
        }
        owed = (width ? 0 : owed) + (at_right ? 0 : pad) + 2;
    }
    writer_puts(d->out, "\n");
}

static void write_table(struct document *d, const struct table *table)
{
    size_t count = table->column_count;
    size_t *widths = must(arena_array(d->arena, size_t, count));
    const char **titles = must(arena_array(d->arena, const char *, count));
    for (size_t i = 0; i < count; i++) {
        titles[i] = visible_text(d->arena, table->columns[i].title);
        widths[i] = text_width_of(titles[i]);
        for (size_t k = i; k < table->cells.count; k += count)
            widths[i] =
                max_u64(widths[i], min_u64(text_width_of(table->cells.items[k]), WIDEST_COLUMN));
    }
    writer_puts(d->out, "\n");
    if (table->columns[0].title)
        write_row(d, table, widths, titles);
    for (size_t i = 0; i < table->cells.count; i += count)
        write_row(d, table, widths, table->cells.items + i);
}

static void fold(struct document *d, const char *title, bool open)
{
    heading(d, title);
}

const struct document_form text_form = {.headline = headline,
                                        .heading = heading,
                                        .paragraph = paragraph,
                                        .note = note,
                                        .code = code,
                                        .table = write_table,
                                        .fold = fold};
