#include "tool/support/encoding.h"

#include "tool/support/must.h"

#include <unistd.h>

enum { BYTE_ORDER_MARK = 0xfeff, REPLACEMENT = 0xfffd, WIDEST_UNIT = 4 };

static uint32_t take_unit(struct cursor *c, struct text_encoding encoding)
{
    uint32_t unit = (uint32_t)cursor_uint(c, encoding.unit_size);
    return encoding.big_endian ? __builtin_bswap32(unit) >> (32 - 8 * encoding.unit_size) : unit;
}

static bool is_encoded_as(struct bytes saved, struct text_encoding encoding)
{
    struct cursor c = cursor_over(bytes_clip(saved, 0, 1024));
    size_t units = cursor_left(&c) / encoding.unit_size, ascii = 0;
    for (size_t i = 0; i < units; i++) {
        uint32_t unit = take_unit(&c, encoding);
        if (i == 0 && unit == BYTE_ORDER_MARK)
            return true;
        ascii += unit > 0 && unit < 0x80;
    }
    return ascii * 4 > units;
}

static struct text_encoding detect(struct bytes saved)
{
    static const struct text_encoding wide[] = {{4, false}, {4, true}, {2, false}, {2, true}};
    for (size_t i = 0; i < COUNT(wide); i++)
        if (is_encoded_as(saved, wide[i]))
            return wide[i];
    return (struct text_encoding){.unit_size = 1};
}

char *encoding_put_utf8(char *out, uint32_t character)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    *out++ = (char)(leads[more] | character >> 6 * more);
    while (more--)
        *out++ = (char)(0x80 | (character >> 6 * more & 0x3f));
    return out;
}

// Writes at most 3 bytes for each 2. Unless the text has ended, half a character stays in `wide`.
static size_t convert(struct cursor *wide, struct text_encoding encoding, bool ended, char *out)
{
    char *end = out;
    while (cursor_left(wide) >= encoding.unit_size) {
        struct cursor after = *wide;
        uint32_t character = take_unit(&after, encoding);
        if (character >> 10 == 0xd800 >> 10) {
            struct cursor pair = after;
            uint32_t low = take_unit(&pair, encoding);
            if (pair.failed && !ended)
                break;
            if (low >> 10 == 0xdc00 >> 10) {
                after = pair;
                character = 0x10000 + ((character & 0x3ff) << 10 | (low & 0x3ff));
            }
        }
        *wide = after;
        bool is_broken = character >> 11 == 0xd800 >> 11 || character > 0x10ffff;
        if (character != BYTE_ORDER_MARK)
            end = encoding_put_utf8(end, is_broken ? REPLACEMENT : character);
    }
    return (size_t)(end - out);
}

struct bytes encoding_to_utf8(struct arena *arena, struct bytes saved)
{
    static const struct bytes mark = {(const uint8_t *)"\xef\xbb\xbf", 3};
    struct text_encoding encoding = detect(saved);
    if (bytes_equal(bytes_clip(saved, 0, mark.size), mark))
        return bytes_clip(saved, mark.size, UINT64_MAX);
    if (encoding.unit_size == 1)
        return saved;
    char *text = must(arena_alloc_array(arena, saved.size / 2, 3));
    struct cursor wide = cursor_over(saved);
    return (struct bytes){(const uint8_t *)text, convert(&wide, encoding, true, text)};
}

char encoding_line_end(struct bytes text)
{
    return text.size && memchr(text.data, '\n', text.size) ? '\n' : '\r';
}

// A short line must be answered at once, and no wide text begins like one.
static bool shows_its_encoding(struct bytes start)
{
    return start.size >= WIDEST_UNIT ||
           (start.data[start.size - 1] == '\n' && !memchr(start.data, 0, start.size) &&
            start.data[0] < 0x80);
}

ssize_t text_input_read(struct text_input *input, char *out, size_t room)
{
    if (input->encoding.unit_size == 1)
        return read(input->fd, out, room);
    for (;;) {
        size_t wanted = min_u64(sizeof input->raw, room / 3 * 2) - input->held;
        ssize_t got = read(input->fd, input->raw + input->held, wanted);
        if (got < 0)
            return got;
        struct bytes raw = {input->raw, input->held += (size_t)got};
        if (!input->encoding.unit_size && got && !shows_its_encoding(raw))
            continue;
        if (!input->encoding.unit_size)
            input->encoding = detect(raw);
        if (input->encoding.unit_size == 1) {
            memcpy(out, raw.data, raw.size);
            return (ssize_t)raw.size;
        }
        struct cursor wide = cursor_over(raw);
        size_t size = convert(&wide, input->encoding, got == 0, out);
        memmove(input->raw, wide.pos, input->held = cursor_left(&wide));
        if (size || !got)
            return (ssize_t)size;
    }
}
