// Values in a page. One that has members or elements unfolds to them.
#include "engine/base/text.h"
#include "tool/format/document/html.h"

enum { SUMMARY_WIDTH = 200 }; // its children have the rest, and the style cuts it to one line

static void write_start(struct writer *out, const struct report_value *value, const char *equals)
{
    html_printf(out, "<var>%s</var>%s%s", value->name, equals,
                value->uncertain && value->value ? "~" : "");
}

static const char *shown_text(const struct report_value *value, bool full)
{
    return !value->value ? "?" : full ? value->value : value_without_address(value->value);
}

void html_value(struct writer *out, const struct report_value *value, const char *equals, bool full)
{
    write_start(out, value, equals);
    html_printf(out, "%s", shown_text(value, full));
}

void html_value_tree(struct writer *out, const struct report_value *value, bool full)
{
    if (value->children.count == 0) {
        writer_puts(out, "<div class=\"leaf\">");
        if (text_equal(value->name, "...")) // stands for the elements that were not read
            html_printf(out, "<var>…</var> %s", value->value ?: "");
        else
            html_value(out, value, " = ", full);
        writer_puts(out, "</div>\n");
        return;
    }
    const char *text = shown_text(value, full);
    size_t size = strnlen(text, SUMMARY_WIDTH);
    while (size && (text[size] & 0xc0) == 0x80)
        size--;
    char summary[SUMMARY_WIDTH + 1];
    *(char *)mempcpy(summary, text, size) = '\0';
    writer_puts(out, "<details class=\"tree\"><summary>");
    write_start(out, value, " = ");
    html_printf(out, "%s%s</summary><div>\n", summary, text[size] ? "…" : "");
    vector_for_each (child, &value->children)
        html_value_tree(out, child, full);
    writer_puts(out, "</div></details>\n");
}

void html_values(struct document *d, const report_values *values)
{
    writer_puts(d->out, "<div class=\"values\">\n");
    vector_for_each (value, values)
        html_value_tree(d->out, value, d->style.full);
    writer_puts(d->out, "</div>\n");
}
