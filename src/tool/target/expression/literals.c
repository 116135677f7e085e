// Numbers, characters and strings as C writes them.
#include "tool/support/must.h"
#include "tool/target/expression/evaluator.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

struct object parse_number(struct evaluator *e)
{
    bool is_binary = e->at[0] == '0' && (e->at[1] | ' ') == 'b';
    bool is_decimal = e->at[0] != '0';
    char *end;
    errno = 0;
    uint64_t value = strtoull(e->at + 2 * is_binary, &end, is_binary ? 2 : 0);
    size_t suffix = strspn(end, "uUlL");
    if (errno || strchr("_.", end[suffix] ?: ' ') || isalnum((unsigned char)end[suffix]))
        return REFUSE(e, "print-bad-number", "`{text}` does not begin with an integer of 64 bits",
                      e->at);
    bool is_unsigned = memchr(end, 'u', suffix) || memchr(end, 'U', suffix);
    bool is_long = suffix > is_unsigned ||
                   value > (is_unsigned || !is_decimal ? UINT32_MAX : (uint64_t)INT32_MAX);
    is_unsigned |= value > (is_long ? (uint64_t)INT64_MAX : INT32_MAX);
    e->at = end + suffix;
    return integer_object(
        e, type_built_in(is_unsigned ? DW_ATE_unsigned : DW_ATE_signed, is_long ? 8 : 4), value);
}

static char unescape(const char **at)
{
    static const char letters[] = "abfnrtv", named[] = "\a\b\f\n\r\t\v";
    const char *letter = **at ? strchr(letters, **at) : NULL;
    bool is_hex = **at == 'x';
    size_t digits = min_u64(strspn(*at + is_hex, is_hex ? "0123456789abcdefABCDEF" : "01234567"),
                            is_hex ? 2 : 3);
    if (digits == 0)
        return **at ? (++*at, letter ? named[letter - letters] : (*at)[-1]) : '\\';
    char number[4] = {0};
    memcpy(number, *at + is_hex, digits);
    *at += is_hex + digits;
    return (char)strtoul(number, NULL, is_hex ? 16 : 8);
}

struct bytes parse_quoted(struct evaluator *e)
{
    char quote = *e->at++, *text = must(arena_alloc(e->arena, strlen(e->at) + 1));
    size_t size = 0;
    while (*e->at && *e->at != quote) {
        char c = *e->at++;
        text[size++] = c == '\\' ? unescape(&e->at) : c;
    }
    if (*e->at)
        e->at++;
    else
        evaluator_fail(e, PHRASE("print-open-quote", "a quotation mark is not closed"));
    return (struct bytes){(const uint8_t *)text, size};
}

struct literal_memory {
    struct memory memory;
    struct bytes bytes;
};

static size_t read_literal(struct memory *self, uint64_t address, void *out, size_t size)
{
    struct bytes part =
        bytes_clip(CONTAINER_OF(self, struct literal_memory, memory)->bytes, address, size);
    if (part.size)
        memcpy(out, part.data, part.size);
    return part.size;
}

struct object string_object(struct evaluator *e, struct bytes text)
{
    struct literal_memory *literal = must(arena_new(e->arena, struct literal_memory));
    *literal = (struct literal_memory){{read_literal}, {text.data, text.size + 1}};
    struct object string = integer_object(e, type_built_in(DW_ATE_signed_char, 1), 0);
    string.memory = &literal->memory;
    string.type.length = (uint32_t)literal->bytes.size;
    return string;
}
