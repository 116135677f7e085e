// A document as GitHub's and GitLab's Markdown.
//
// A backslash stops neither an @mention, a #reference nor a bare link, and only code is left wholly
// alone. So each word that could mean anything is set as code.
#include "tool/format/document/form.h"

#include <ctype.h>
#include <string.h>

enum setting { IN_PARAGRAPH, IN_TABLE, IN_HTML };

static size_t longest_backquote_run(const char *text, size_t size)
{
    size_t longest = 0, run = 0;
    for (size_t i = 0; i < size; i++) {
        run = text[i] == '`' ? run + 1 : 0;
        longest = max_u64(longest, run);
    }
    return longest;
}

static void write_span(struct writer *out, const char *text, size_t size, enum setting setting)
{
    if (setting == IN_HTML) {
        writer_puts(out, "<code>");
        write_entities(out, text, size);
        writer_puts(out, "</code>");
        return;
    }
    size_t run = longest_backquote_run(text, size);
    writer_repeat(out, '`', run + 1);
    writer_puts(out, run ? " " : "");
    for (size_t i = 0; i < size; i++) {
        writer_puts(out, text[i] == '|' && setting == IN_TABLE ? "\\" : "");
        writer_put(out, text + i, 1);
    }
    writer_puts(out, run ? " " : "");
    writer_repeat(out, '`', run + 1);
}

// A rule, or the start of a list.
static bool can_start_block(const char *word, size_t size)
{
    size_t digits = strspn(word, "0123456789");
    return strspn(word, "-+=") >= size || (digits + 1 == size && strchr(".)", word[digits]));
}

static bool is_plain_character(char before, char c, char after)
{
    if (c == ':') // as in a time, and not in a link or an :emoji:
        return !after || (isdigit(before) && isdigit(after));
    if (c == '.') // nor www.example
        return !isalpha(after);
    if (c == '-') // nor GH-12, nor an option
        return !(isalpha(before) && isdigit(after)) && after != '-';
    return c & 0x80 || isalnum(c) || strchr(",;()'\"%+=?", c);
}

static bool is_plain(const char *word, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (!is_plain_character(i ? word[i - 1] : 0, word[i], i + 1 < size ? word[i + 1] : 0))
            return false;
    return true;
}

struct prose {
    struct writer *out;
    enum setting setting;
    bool has_begun, ends_in_span;
};

static void add_span(struct prose *p, const char *text, size_t size)
{
    writer_puts(p->out, p->ends_in_span ? " " : ""); // or their quotes would run together
    write_span(p->out, text, size, p->setting);
    p->has_begun = p->ends_in_span = true;
}

static void add_plain(struct prose *p, const char *text, size_t size)
{
    writer_put(p->out, text, size);
    p->has_begun |= size > 0;
    p->ends_in_span &= size == 0;
}

static void add_word(struct prose *p, const char *word, size_t size)
{
    if (!p->has_begun && p->setting == IN_PARAGRAPH && can_start_block(word, size)) {
        add_span(p, word, size);
        return;
    }
    size_t start = *word == '(' && size > 1, end = size;
    while (end > start && strchr(",;:.)", word[end - 1]) && word[end - 1 - (end > 1)] != '(')
        end--;
    if (is_plain(word + start, end - start) || end == start) {
        add_plain(p, word, size);
        return;
    }
    add_plain(p, word, start);
    add_span(p, word + start, end - start);
    add_plain(p, word + end, size - end);
}

static void write_prose(struct writer *out, const char *text, enum setting setting)
{
    struct prose p = {out, setting};
    for (struct stretch s; prose_next(&text, &s);) {
        if (s.is_code)
            add_span(&p, s.text, s.size);
        for (size_t i = 0, size; !s.is_code && i < s.size; i += size) {
            const char *space = memchr(s.text + i, ' ', s.size - i);
            size = space ? (size_t)(space - s.text) - i : s.size - i;
            if (size)
                add_word(&p, s.text + i, size);
            else
                add_plain(&p, " ", p.has_begun);
            size += !size;
        }
    }
}

static void write_block(struct document *d, const char *before, const char *text)
{
    writer_puts(d->out, before);
    write_prose(d->out, text, IN_PARAGRAPH);
    writer_puts(d->out, "\n\n");
}

static void headline(struct document *d, enum tone tone, const char *text)
{
    write_block(d, d->headlines ? "### " : "## ", text);
}

static void heading(struct document *d, const char *text)
{
    write_block(d, d->headlines > 1 ? "#### " : "### ", text);
}

static void paragraph(struct document *d, const char *text, bool is_lead)
{
    write_block(d, is_lead ? "> " : "", text);
}

static void note(struct document *d, const char *label, const char *text)
{
    write_block(d, document_printf(d, "**%s:** ", label), text);
}

static void code(struct document *d, const char *lines)
{
    size_t fence = max_u64(longest_backquote_run(lines, strlen(lines)) + 1, 3);
    writer_repeat(d->out, '`', fence);
    writer_puts(d->out, "text\n");
    writer_puts(d->out, lines);
    writer_repeat(d->out, '`', fence);
    writer_puts(d->out, "\n\n");
}

static void write_cell(struct document *d, const char *text, enum cell_kind kind)
{
    writer_puts(d->out, "| ");
    if (kind == CELL_CODE && *text)
        write_span(d->out, text, strlen(text), IN_TABLE);
    else
        write_prose(d->out, text, IN_TABLE);
    writer_puts(d->out, " ");
}

static void write_table(struct document *d, const struct table *table)
{
    size_t count = table->column_count;
    for (size_t i = 0; i < count; i++)
        write_cell(d, visible_text(d->arena, table->columns[i].title), CELL_PROSE);
    writer_puts(d->out, "|\n");
    for (size_t i = 0; i < count; i++)
        writer_puts(d->out, table->columns[i].kind == CELL_NUMBER ? "|--:" : "|---");
    writer_puts(d->out, "|\n");
    for (size_t row = 0; row < table->cells.count; row += count) {
        for (size_t i = 0; i < count; i++)
            write_cell(d, table->cells.items[row + i], table->columns[i].kind);
        writer_puts(d->out, "|\n");
    }
    writer_puts(d->out, "\n");
}

static void fold(struct document *d, const char *title, bool open)
{
    writer_puts(d->out, open ? "<details open><summary>" : "<details><summary>");
    write_prose(d->out, title, IN_HTML);
    writer_puts(d->out, "</summary>\n\n");
}

static void end_fold(struct document *d)
{
    writer_puts(d->out, "</details>\n\n");
}

const struct document_form markdown_form = {.headline = headline,
                                            .heading = heading,
                                            .paragraph = paragraph,
                                            .note = note,
                                            .code = code,
                                            .table = write_table,
                                            .fold = fold,
                                            .end_fold = end_fold};
