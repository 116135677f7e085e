// writer_printf: the part of printf that the project uses, safe in a signal handler.
#include "engine/base/decimal.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"

struct conversion {
    bool left, zeros, prefix, plus, thousands, wide;
    size_t width;
    int precision; // -1 when not given
    char type;
};

bool character_is_control(uint32_t character)
{
    if (character < 0xa0)
        return character < 0x20 || character >= 0x7f;
    // Unicode's line and paragraph separators, and all that changes the direction of text.
    return character == 0x61c || character == 0x200e || character == 0x200f ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

static void put_escaped(struct writer *w, const char *text, size_t size)
{
    size_t plain = 0;
    for (size_t i = 0; i < size;) {
        uint32_t character = (uint8_t)text[i];
        size_t length = character < 0x80 ? 1 : text_decode_utf8(text + i, size - i, &character);
        if (length && !character_is_control(character)) {
            i += length;
            continue;
        }
        writer_put(w, text + plain, i - plain);
        writer_printf(w, "\\x%02x", (uint8_t)text[i]);
        plain = ++i;
    }
    writer_put(w, text + plain, size - plain);
}

static void put_padded(struct writer *w, const struct conversion *c, const char *text, size_t size)
{
    size_t padding = c->width > size ? c->width - size : 0;
    if (!c->left)
        writer_repeat(w, ' ', padding);
    if (w->escapes)
        put_escaped(w, text, size);
    else
        writer_put(w, text, size);
    if (c->left)
        writer_repeat(w, ' ', padding);
}

static void put_integer(struct writer *w, const struct conversion *c, uint64_t value, bool negative)
{
    char buffer[72];
    char *end = buffer + sizeof buffer, *start = end;
    unsigned base = c->type == 'x' ? 16 : c->type == 'o' ? 8 : 10;
    const char *sign = negative ? "-" : c->plus ? "+" : c->prefix && base == 16 ? "0x" : "";
    size_t sign_length = strlen(sign);
    for (unsigned digits = 0; value || digits == 0; digits++, value /= base) {
        if (c->thousands && digits && digits % 3 == 0)
            *--start = ',';
        *--start = "0123456789abcdef"[value % base];
    }
    while (c->zeros && (size_t)(end - start) + sign_length < min_u64(c->width, 64))
        *--start = '0';
    while (sign_length)
        *--start = sign[--sign_length];
    put_padded(w, c, start, (size_t)(end - start));
}

static void put_float(struct writer *w, const struct conversion *c, double value)
{
    char buffer[400];
    struct writer text = writer_to_buffer(buffer, sizeof buffer);
    struct binary_float number;
    binary_float_decode((struct bytes){(const uint8_t *)&value, sizeof value}, false, &number);
    unsigned precision = c->precision < 0 ? 6 : (unsigned)c->precision;
    if (c->plus && !number.negative)
        writer_puts(&text, "+");
    if (c->type == 'f')
        decimal_write_fixed(&text, &number, precision);
    else
        decimal_write_general(&text, &number, precision);
    put_padded(w, c, buffer, text.length);
}

static int parse_number(const char **format, va_list *values)
{
    if (**format == '*') {
        ++*format;
        return va_arg(*values, int);
    }
    int number = 0;
    for (; **format >= '0' && **format <= '9'; ++*format)
        number = number * 10 + (**format - '0');
    return number;
}

static struct conversion parse_conversion(const char **format, va_list *values)
{
    struct conversion c = {.precision = -1};
    for (; **format && strchr("-0#+'", **format); ++*format) {
        c.left |= **format == '-';
        c.zeros |= **format == '0';
        c.prefix |= **format == '#';
        c.plus |= **format == '+';
        c.thousands |= **format == '\'';
    }
    int width = parse_number(format, values);
    c.left |= width < 0;
    c.width = (size_t)(width < 0 ? -(int64_t)width : width);
    if (**format == '.') {
        ++*format;
        c.precision = parse_number(format, values);
    }
    _Static_assert(sizeof(long) == 8 && sizeof(size_t) == 8, "l, ll and z must be one size");
    for (; **format == 'l' || **format == 'z'; ++*format)
        c.wide = true;
    c.type = **format;
    *format += c.type != '\0';
    return c;
}

static void put_conversion(struct writer *w, const struct conversion *c, va_list *values)
{
    switch (c->type) {
    case 'd':
    case 'i': {
        int64_t value = c->wide ? va_arg(*values, int64_t) : va_arg(*values, int);
        put_integer(w, c, value < 0 ? -(uint64_t)value : (uint64_t)value, value < 0);
        break;
    }
    case 'u':
    case 'x':
    case 'o':
        put_integer(w, c, c->wide ? va_arg(*values, uint64_t) : va_arg(*values, unsigned), false);
        break;
    case 'f':
    case 'g':
        put_float(w, c, va_arg(*values, double));
        break;
    case 'c':
        put_padded(w, c, &(char){(char)va_arg(*values, int)}, 1);
        break;
    case 's': {
        const char *text = va_arg(*values, const char *);
        text = text ? text : "(null)";
        put_padded(w, c, text,
                   c->precision < 0 ? strlen(text) : strnlen(text, (size_t)c->precision));
        break;
    }
    default:
        writer_put(w, "%", 1);
    }
}

void writer_vprintf(struct writer *w, const char *format, va_list values)
{
    va_list rest;
    va_copy(rest, values);
    while (*format) {
        const char *percent = strchrnul(format, '%');
        writer_put(w, format, (size_t)(percent - format));
        if (!*percent)
            break;
        format = percent + 1;
        struct conversion c = parse_conversion(&format, &rest);
        put_conversion(w, &c, &rest);
    }
    va_end(rest);
}

void writer_printf(struct writer *w, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    writer_vprintf(w, format, values);
    va_end(values);
}
