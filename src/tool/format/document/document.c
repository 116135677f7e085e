#include "tool/format/document/form.h"
#include "tool/support/must.h"

#include <ctype.h>
#include <string.h>

const char *visible_text(struct arena *arena, const char *text)
{
    struct writer w = writer_to_arena(arena);
    w.escapes = true;
    writer_printf(&w, "%s", text ? text : "");
    return writer_text(&w);
}

void write_entities(struct writer *out, const char *text, size_t size)
{
    for (const char *c = text; c < text + size; c++) {
        const char *entity = *c == '<'   ? "&lt;"
                             : *c == '>' ? "&gt;"
                             : *c == '&' ? "&amp;"
                             : *c == '"' ? "&quot;"
                                         : NULL;
        writer_put(out, entity ? entity : c, entity ? strlen(entity) : 1);
    }
}

// glibc quotes an assertion `like this'.
static const char *closing_quote(const char *open)
{
    const char *close = strchr(open + 1, '`');
    return close ? close : strrchr(open + 1, '\'');
}

bool prose_next(const char **rest, struct stretch *out)
{
    const char *text = *rest, *close = *text == '`' ? closing_quote(text) : NULL;
    if (!*text)
        return false;
    if (close && close > text + 1) {
        *out =
            (struct stretch){.text = text + 1, .size = (size_t)(close - text - 1), .is_code = true};
        *rest = close + 1;
        return true;
    }
    size_t quotes = strspn(text, "`"); // which open nothing
    *out = (struct stretch){.text = text, .size = quotes + strcspn(text + quotes, "`")};
    *rest = text + out->size;
    return true;
}

static bool begin_block(struct document *d, const void *content)
{
    if (!content || d->hidden_in)
        return false;
    d->ends_in_note = false;
    return true;
}

void document_headline(struct document *d, enum tone tone, const char *text)
{
    if (begin_block(d, text))
        d->form->headline(d, tone, visible_text(d->arena, text));
    d->headlines++;
}

void document_heading(struct document *d, const char *text)
{
    if (begin_block(d, text))
        d->form->heading(d, visible_text(d->arena, text));
}

void document_lead(struct document *d, const char *text)
{
    if (begin_block(d, text))
        d->form->paragraph(d, visible_text(d->arena, text), true);
}

void document_paragraph(struct document *d, const char *text)
{
    if (begin_block(d, text))
        d->form->paragraph(d, visible_text(d->arena, text), false);
}

void document_note(struct document *d, const char *label, const char *text)
{
    if (!text || d->hidden_in)
        return;
    d->form->note(d, label, visible_text(d->arena, text));
    d->ends_in_note = true;
}

void document_verdict(struct document *d, enum tone tone, const char *text, const char *cause)
{
    if (d->form != &text_form || !cause) {
        document_headline(d, tone, text);
        document_lead(d, cause);
    } else if (begin_block(d, text)) {
        struct text_writer page = {.out = d->out, .style = &d->style};
        writer_puts(d->out, d->headlines++ ? "\n" : "");
        text_print(&page, tone == TONE_BAD ? TEXT_ALARM : TEXT_STRONG, "%s", text);
        writer_printf(d->out, ": %s\n", cause);
    }
}

void document_line(struct document *d, unsigned indent, const char *label, const char *text)
{
    if (d->form != &text_form && label) {
        document_note(d, document_sentence(d, label), text);
    } else if (d->form != &text_form) {
        document_paragraph(d, text);
    } else if (begin_block(d, text)) {
        struct text_writer page = {.out = d->out, .style = &d->style};
        writer_repeat(d->out, ' ', indent);
        if (label)
            text_print(&page, indent ? TEXT_PLAIN : TEXT_STRONG, "%s:", label);
        writer_printf(d->out, "%s%s\n", label ? " " : "", text);
        d->ends_in_note = label && !indent;
    }
}

void document_command(struct document *d, const char *label, const char *command)
{
    if (d->form != &text_form)
        return document_code(d, command);
    document_line(d, 2, label, command);
    d->ends_in_note |= command && !label; // it belongs to the note above
}

void document_gap(struct document *d)
{
    if (d->form == &text_form && !d->hidden_in)
        writer_puts(d->out, "\n");
    d->ends_in_note |= d->form == &text_form; // so that a note adds no other
}

void document_code(struct document *d, const char *lines)
{
    if (!lines || !lines[strspn(lines, "\n")] || !begin_block(d, lines))
        return;
    struct writer w = writer_to_arena(d->arena);
    w.escapes = true;
    for (lines += strspn(lines, "\n"); *lines; lines += *lines == '\n') {
        size_t size = strcspn(lines, "\n");
        writer_printf(&w, "%.*s\n", (int)size, lines);
        lines += size;
    }
    d->form->code(d, writer_text(&w));
}

static void end_row(struct document *d, struct table *table)
{
    while (table->cells.count % table->column_count)
        table_add(d, table, NULL);
}

void document_table(struct document *d, const struct table *table)
{
    struct table whole = *table;
    end_row(d, &whole);
    if (begin_block(d, whole.cells.items))
        d->form->table(d, &whole);
}

void table_begin_row(struct document *d, struct table *table, const char *cell)
{
    end_row(d, table);
    table_add(d, table, cell);
}

void table_add(struct document *d, struct table *table, const char *cell)
{
    must_push(d->arena, &table->cells, visible_text(d->arena, cell));
}

struct table table_of_facts(void)
{
    static const struct column columns[] = {{NULL, CELL_PROSE}, {NULL, CELL_CODE}};
    return (struct table){.columns = columns, .column_count = COUNT(columns)};
}

void table_add_fact(struct document *d, struct table *facts, const char *label, const char *value)
{
    if (!value)
        return;
    table_add(d, facts, label);
    table_add(d, facts, value);
}

void document_fold(struct document *d, const char *title, bool open)
{
    d->folds++;
    if (!d->hidden_in && !d->form->end_fold && !open && !d->style.full)
        d->hidden_in = d->folds;
    if (begin_block(d, title))
        d->form->fold(d, visible_text(d->arena, title), open);
}

void document_end_fold(struct document *d)
{
    if (d->form->end_fold)
        d->form->end_fold(d);
    if (d->hidden_in == d->folds--)
        d->hidden_in = 0;
}

static void write_page(struct document *d, const struct report_process *process,
                       const struct report_thread *stack, int fault)
{
    SCRATCH_ARENA(scratch);
    struct writer lines = writer_to_arena(&scratch);
    lines.escapes = true;
    struct text_style style = d->style;
    style.color = false;
    struct text_writer page = {.out = d->form->stack ? d->out : &lines,
                               .style = &style,
                               .process = process,
                               .scratch = &scratch};
    if (d->form->stack && stack)
        d->form->stack(&page, stack, fault);
    else if (d->form->stack)
        d->form->source(&page);
    else if (stack)
        text_write_stack(&page, stack, fault > 0 && !style.full ? (size_t)fault : 0);
    else
        text_write_source(&page, process->crash, process->threads.items);
    document_code(d, writer_text(&lines));
}

void document_stack(struct document *d, const struct report_process *process,
                    const struct report_thread *thread, int fault)
{
    if (thread->frames.count)
        write_page(d, process, thread, fault);
}

void document_source(struct document *d, const struct report_process *process)
{
    if (process->crash && process->crash->source.count)
        write_page(d, process, NULL, NO_FRAME);
}

void document_values(struct document *d, const report_values *values)
{
    if (values->count && d->form->values)
        return d->form->values(d, values);
    struct writer lines = writer_to_arena(d->arena);
    lines.escapes = true;
    vector_for_each (value, values)
        writer_printf(&lines, "%s = %s%s\n", value->name,
                      value->uncertain && value->value ? "~" : "", value->value ?: "?");
    document_code(d, writer_text(&lines));
}

void document_plot_rates(struct document *d, const struct rate_bar *bars, size_t count)
{
    if (d->form->plot_rates && count > 0)
        d->form->plot_rates(d, bars, count);
}

void document_plot_sizes(struct document *d, const struct size_point *points, size_t count)
{
    if (d->form->plot_sizes && count > 1)
        d->form->plot_sizes(d, points, count);
}

const char *lane_time_text(struct arena *arena, const struct lanes *lanes,
                           const struct lane_step *step)
{
    double milliseconds = (step->time - lanes->steps.items[0].time) * 1000;
    return milliseconds >= 0 && milliseconds < 1e9 ? arena_printf(arena, "%.1f ms", milliseconds)
                                                   : "";
}

void document_lanes(struct document *d, const struct lanes *lanes)
{
    if (d->form->lanes) {
        if (begin_block(d, lanes->steps.items))
            d->form->lanes(d, lanes);
        return;
    }
    static const struct column columns[] = {
        {"time", CELL_NUMBER}, {"who", CELL_PROSE}, {"what", CELL_PROSE}};
    struct table table = {.columns = columns, .column_count = COUNT(columns)};
    vector_for_each (step, &lanes->steps) {
        table_begin_row(d, &table, lane_time_text(d->arena, lanes, step));
        table_add(d, &table, lanes->titles.items[step->lane]);
        table_add(d, &table, step->text);
    }
    document_table(d, &table);
}

bool document_is_roomy(const struct document *d)
{
    return d->form == &html_form || d->style.full;
}

bool document_is_terminal(const struct document *d)
{
    return d->form == &text_form;
}

const char *document_sentence(struct document *d, const char *text)
{
    return d->form == &text_form
               ? text
               : document_printf(d, "%c%s", toupper((unsigned char)*text), text + 1);
}

void document_end(struct document *d)
{
    if (d->form->end)
        d->form->end(d);
}
