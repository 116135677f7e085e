#include "tool/target/managed/perf/code_list.h"

#include "tool/support/encoding.h"
#include "tool/support/must.h"

#include <ctype.h>

static void skip_blanks(struct cursor *c)
{
    while (cursor_left(c) && isblank(*c->pos))
        c->pos++;
}

// A number and the blanks after it.
static uint64_t take_hex(struct cursor *c)
{
    if (cursor_left(c) > 2 && c->pos[0] == '0' && tolower(c->pos[1]) == 'x')
        c->pos += 2;
    const uint8_t *start = c->pos;
    uint64_t value = 0;
    for (; cursor_left(c) && isxdigit(*c->pos) && !(value >> 60); c->pos++)
        value =
            value << 4 | (uint64_t)(isdigit(*c->pos) ? *c->pos - '0' : tolower(*c->pos) - 'a' + 10);
    if (c->pos == start || !cursor_left(c) || !isblank(*c->pos))
        cursor_fail(c);
    skip_blanks(c);
    return value;
}

static bool add_line(struct code_list *list, struct cursor line, bool is_cut)
{
    while (cursor_left(&line) && isspace(line.end[-1]))
        line.end--;
    skip_blanks(&line);
    if (!cursor_left(&line))
        return true;
    struct jit_code code = {.start = take_hex(&line), .name_is_cut = is_cut};
    code.size = take_hex(&line);
    code.name = cursor_bytes(&line, cursor_left(&line));
    if (!line.failed)
        must_push(list->arena, &list->codes, code);
    return !line.failed || is_cut;
}

bool code_list_add_perf_map(struct code_list *list, struct bytes file, size_t *bad_lines,
                            struct error *err)
{
    struct bytes text;
    if (!encoding_decode(list->arena, file, &text, err))
        return false;
    for (struct cursor c = cursor_over(text); cursor_left(&c);) {
        struct cursor line = cursor_over(text_take_line(&c));
        *bad_lines += !add_line(list, line, line.end == c.end);
    }
    return true;
}

void code_list_seal(struct code_list *list)
{
    for (size_t i = 0; i < list->codes.count; i++) {
        const struct jit_code *code = &list->codes.items[i];
        must(range_table_add(list->arena, &list->ranges, code->start, code->start + code->size, i));
    }
    must(range_table_seal(&list->ranges));
}

const struct jit_code *code_list_find(const struct code_list *list, uint64_t address)
{
    const struct range *latest = NULL;
    for (const struct range *r = NULL; (r = range_table_find(&list->ranges, address, r));)
        if (!latest || r->value > latest->value)
            latest = r;
    return latest ? &list->codes.items[latest->value] : NULL;
}
