#include "tool/support/encoding.h"

#include "tool/support/features.h"
#include "tool/support/must.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum { LONGEST_MARK = 4, WIDE_TEXT_LIMIT = 1 << 30, ESCAPE = 0x1b, REPLACEMENT = 0xfffd };

// UTF-32LE's begins with UTF-16LE's, so it comes first.
static const struct mark {
    char bytes[LONGEST_MARK + 1];
    size_t size;
    const char *wide_encoding;
} marks[] = {
    {"\xff\xfe\0\0", 4, "UTF-32LE"},
    {"\0\0\xfe\xff", 4, "UTF-32BE"},
    {"\xff\xfe", 2, "UTF-16LE"},
    {"\xfe\xff", 2, "UTF-16BE"},
    {UTF8_MARK, 3, NULL},
    {"", 0, NULL},
};

// With `may_grow`, the text may be the start of the mark.
static const struct mark *find_mark(struct bytes text, bool may_grow)
{
    const struct mark *mark = marks;
    while ((text.size < mark->size && !may_grow) ||
           (text.size && memcmp(text.data, mark->bytes, min_u64(text.size, mark->size)) != 0))
        mark++;
    return mark;
}

// Only to name the cause of a refusal: it begins with ASCII in units of 2 or 4 bytes.
static bool is_wide_without_mark(struct bytes text)
{
    for (size_t unit = 2; unit <= 4 && text.size >= 2 * unit; unit *= 2) {
        size_t low = text.data[0] ? 0 : unit - 1, size = min_u64(text.size, 4 * unit), i = 0;
        while (i < size &&
               (i % unit == low ? isprint(text.data[i]) || isspace(text.data[i]) : !text.data[i]))
            i++;
        if (i == size)
            return true;
    }
    return false;
}

bool encoding_decode(struct arena *arena, struct bytes saved, struct bytes *text, struct error *err)
{
    const struct mark *mark = find_mark(saved, false);
    const char *encoding = mark->wide_encoding;
    *text = bytes_clip(saved, mark->size, UINT64_MAX);
    if (is_wide_without_mark(saved))
        return FAIL(err, "text-without-mark",
                    "it looks like UTF-16 or UTF-32, but has no byte-order mark; save it as UTF-8");
    if (!encoding)
        return true;
    if (saved.size > WIDE_TEXT_LIMIT)
        return FAIL(err, "wide-text-too-large",
                    "it is in {encoding:word} and larger than 1 GiB; save it as UTF-8", encoding);
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (converter == (iconv_t)-1)
        return FAIL(err, "text-needs-iconv",
                    "it is in {encoding:word}, which {converter:word} cannot convert; save it as "
                    "UTF-8",
                    encoding, build_is_static() ? "inquest-static" : "iconv");
    size_t left = text->size, room = left / 2 * 3;
    char *in = (char *)text->data, *start = must(arena_alloc(arena, room + 1)), *out = start;
    // EINVAL is a last character that was cut short.
    bool ok = iconv(converter, &in, &left, &out, &room) != (size_t)-1 || errno == EINVAL;
    iconv_close(converter);
    *text = (struct bytes){(const uint8_t *)start, (size_t)(out - start)};
    return ok || FAIL(err, "text-ill-encoded",
                      "it is marked as {encoding:word}, but is not from byte {offset:count} on",
                      encoding, saved.size - left);
}

struct bytes text_take_line(struct cursor *text)
{
    // By pieces, so that a text with one kind of line end is not searched to its end for the other.
    enum { PIECE = 256 };
    const uint8_t *end = NULL;
    for (const uint8_t *at = text->pos; !end && at < text->end;) {
        size_t size = min_u64((size_t)(text->end - at), PIECE);
        const uint8_t *feed = memchr(at, '\n', size);
        end = memchr(at, '\r', feed ? (size_t)(feed - at) : size);
        end = end ? end : feed;
        at += size;
    }
    struct bytes line = cursor_bytes(text, end ? (size_t)(end - text->pos) : cursor_left(text));
    if (end && cursor_u8(text) == '\r' && cursor_left(text) && *text->pos == '\n')
        text->pos++;
    return line;
}

static ssize_t read_some(struct text_input *input, char *out, size_t room)
{
    ssize_t got;
    while ((got = read(input->fd, out, room)) < 0 && (errno == EINTR || errno == EAGAIN))
        poll(&(struct pollfd){.fd = input->fd, .events = POLLIN}, 1, -1);
    if (got < 0)
        error_pass_on(&input->problem, errno, &MESSAGE_VALUE("errno", "{errno}", errno));
    return got;
}

// Reads until the mark is known, and no further unless it declares a wide encoding.
static bool begin(struct text_input *input, char *buffer, size_t room)
{
    struct writer saved = writer_to_arena(&input->arena);
    for (;;) {
        ssize_t got = read_some(input, buffer, room);
        if (got < 0)
            return false;
        writer_put(&saved, buffer, (size_t)got);
        must(!saved.error);
        struct bytes start = {(const uint8_t *)saved.data, saved.length};
        const struct mark *mark = find_mark(start, true);
        if (got == 0 || start.size > (mark->wide_encoding ? WIDE_TEXT_LIMIT : mark->size))
            return encoding_decode(&input->arena, start, &input->pending, &input->problem);
    }
}

ssize_t text_input_read(struct text_input *input, char *out, size_t room)
{
    if (!input->has_begun) {
        bool ok = begin(input, out, room);
        input->has_begun = true;
        if (!ok || !input->pending.size) {
            arena_release(&input->arena);
            input->pending = (struct bytes){0};
            errno = input->problem.code ? input->problem.code : EILSEQ;
            return ok ? 0 : -1;
        }
    }
    if (!input->pending.size)
        return read_some(input, out, room);
    size_t size = min_u64(input->pending.size, room);
    memcpy(out, input->pending.data, size);
    input->pending = bytes_clip(input->pending, size, UINT64_MAX);
    if (!input->pending.size)
        arena_release(&input->arena);
    return (ssize_t)size;
}

size_t control_sequence_size(const char *text, size_t size, bool *is_colour)
{
    if (size < 3 || text[0] != ESCAPE || text[1] != '[')
        return 0;
    size_t last = 2;
    bool is_private = false;
    for (; last + 1 < size && text[last] >= '0' && text[last] <= '?'; last++)
        is_private |= text[last] > ';';
    if (text[last] < '@' || text[last] > '~')
        return 0;
    if (is_colour) // compilers erase the rest of the line after each colour
        *is_colour = (text[last] == 'm' && !is_private) || (text[last] == 'K' && last == 2);
    return last + 1;
}

// These are by hand since the static build has no iconv, and c16rtomb depends on the locale.
void utf8_write_character(struct writer *out, uint32_t character)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    if (character == 0 || character > 0x10ffff || (character >= 0xd800 && character < 0xe000))
        character = REPLACEMENT;
    int tail = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    char bytes[4] = {(char)(leads[tail] | character >> 6 * tail)};
    for (int i = 1; i <= tail; i++)
        bytes[i] = (char)(0x80 | (character >> 6 * (tail - i) & 0x3f));
    writer_put(out, bytes, (size_t)tail + 1);
}

void utf8_write_utf16(struct writer *out, const uint16_t *units, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t high = units[i] - 0xd800U, low = (i + 1 < count ? units[i + 1] : 0) - 0xdc00U;
        bool is_pair = high < 0x400 && low < 0x400;
        utf8_write_character(out, is_pair ? 0x10000 + (high << 10 | low) : units[i]);
        i += is_pair;
    }
}

const char *percent_decode(struct arena *arena, const char *text)
{
    if (!text)
        return NULL;
    char *plain = must(arena_alloc(arena, strlen(text) + 1)), *end = plain;
    for (; *text; text++) {
        *end++ = *text;
        if (*text == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2])) {
            end[-1] = (char)strtol((char[]){text[1], text[2], 0}, NULL, 16);
            text += 2;
        }
    }
    return plain;
}
