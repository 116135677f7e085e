// A document as one page that loads nothing, and may run only its own script.
#include "tool/format/document/html.h"

#include "engine/base/text.h"
#include "page_files.h"

// A %s is never trusted, and no call can forget that.
static void write_text(struct writer *out, const char *text)
{
    for (size_t size; *text; text += size) {
        size = strcspn(text, "<>&\"");
        if (size)
            writer_printf(out, "%.*s", (int)size, text); // which shows control characters
        else
            write_entities(out, text, size = 1);
    }
}

void html_printf(struct writer *out, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    while (*format) {
        size_t size = strcspn(format, "%");
        writer_put(out, format, size);
        format += size;
        if (text_starts_with(format, "%s"))
            write_text(out, va_arg(values, const char *));
        else if (text_starts_with(format, "%zu"))
            writer_printf(out, "%'zu", va_arg(values, size_t));
        else if (*format)
            writer_printf(out, "%.1f", va_arg(values, double));
        format += *format ? strcspn(format, "suf") + 1 : 0;
    }
    va_end(values);
}

void html_prose(struct document *d, const char *text)
{
    for (struct stretch s; prose_next(&text, &s);) {
        writer_puts(d->out, s.is_code ? "<code>" : "");
        write_entities(d->out, s.text, s.size);
        writer_puts(d->out, s.is_code ? "</code>" : "");
    }
}

static void write_element(struct document *d, const char *open, const char *text, const char *close)
{
    writer_puts(d->out, open);
    html_prose(d, text);
    writer_puts(d->out, close);
}

// A policy names a script or a style sheet by its SHA-256, in base 64.
static void write_hash_source(struct writer *out, const unsigned char hash[static 32])
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    writer_puts(out, "'sha256-");
    for (unsigned bit = 0; bit < 256; bit += 6) {
        unsigned pair = hash[bit / 8] << 8 | (bit / 8 < 31 ? hash[bit / 8 + 1] : 0);
        writer_put(out, &digits[pair >> (10 - bit % 8) & 63], 1);
    }
    writer_puts(out, "='");
}

static void begin_page(struct document *d, const char *title)
{
    writer_puts(d->out,
                "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                "base-uri 'none'; form-action 'none'; style-src ");
    write_hash_source(d->out, page_css_hash);
    writer_puts(d->out, "; script-src ");
    write_hash_source(d->out, page_js_hash);
    html_printf(d->out,
                "\">\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                "<title>%s</title>\n<style>",
                title);
    writer_put(d->out, (const char *)page_css, sizeof page_css);
    writer_puts(d->out, "</style>\n</head>\n<body>\n");
    writer_put(d->out, (const char *)toolbar_html, sizeof toolbar_html);
    writer_puts(d->out, "<main>\n");
}

static void end_page(struct document *d)
{
    writer_puts(d->out, "</main>\n<script>");
    writer_put(d->out, (const char *)page_js, sizeof page_js);
    writer_puts(d->out, "</script>\n</body>\n</html>\n");
}

static void headline(struct document *d, enum tone tone, const char *text)
{
    static const char *const classes[] = {"plain", "good", "unsure", "bad"};
    if (!d->headlines)
        begin_page(d, text);
    html_printf(d->out, "<%s class=\"headline %s\">", d->headlines ? "h2" : "h1", classes[tone]);
    write_element(d, "", text, d->headlines ? "</h2>\n" : "</h1>\n");
}

static void heading(struct document *d, const char *text)
{
    bool in_part = d->headlines > 1;
    write_element(d, in_part ? "<h3>" : "<h2>", text, in_part ? "</h3>\n" : "</h2>\n");
}

static void paragraph(struct document *d, const char *text, bool is_lead)
{
    write_element(d, is_lead ? "<p class=\"lead\">" : "<p>", text, "</p>\n");
}

static void note(struct document *d, const char *label, const char *text)
{
    html_printf(d->out, "<p class=\"note%s\"><b>%s</b> ", text_equal(label, "Next") ? " next" : "",
                label);
    write_element(d, "<span>", text, "</span></p>\n");
}

static void code(struct document *d, const char *lines)
{
    writer_puts(d->out, "<pre>");
    write_entities(d->out, lines, strlen(lines));
    writer_puts(d->out, "</pre>\n");
}

static void write_table(struct document *d, const struct table *table)
{
    static const char *const classes[] = {"prose", "code", "number"};
    size_t count = table->column_count;
    bool is_facts = !table->columns[0].title;
    writer_puts(d->out, is_facts ? "<table class=\"facts\">\n" : "<table>\n<tr>");
    for (size_t i = 0; i < count && !is_facts; i++)
        html_printf(d->out, "<th class=\"%s\">%s</th>", classes[table->columns[i].kind],
                    table->columns[i].title);
    writer_puts(d->out, is_facts ? "" : "</tr>\n");
    for (size_t row = 0; row < table->cells.count; row += count) {
        writer_puts(d->out, "<tr>");
        for (size_t i = 0; i < count; i++) {
            html_printf(d->out, "<td class=\"%s\">", classes[table->columns[i].kind]);
            if (table->columns[i].kind == CELL_CODE)
                html_printf(d->out, "%s", table->cells.items[row + i]);
            else
                html_prose(d, table->cells.items[row + i]);
            writer_puts(d->out, "</td>");
        }
        writer_puts(d->out, "</tr>\n");
    }
    writer_puts(d->out, "</table>\n");
}

static void fold(struct document *d, const char *title, bool open)
{
    write_element(d, open ? "<details open><summary>" : "<details><summary>", title,
                  "</summary><div>\n");
}

static void end_fold(struct document *d)
{
    writer_puts(d->out, "</div></details>\n");
}

const struct document_form html_form = {
    .headline = headline,
    .heading = heading,
    .paragraph = paragraph,
    .note = note,
    .code = code,
    .table = write_table,
    .fold = fold,
    .end_fold = end_fold,
    .stack = html_stack,
    .source = html_source,
    .values = html_values,
    .plot_rates = html_plot_rates,
    .plot_sizes = html_plot_sizes,
    .lanes = html_lanes,
    .end = end_page,
};
