#include "tool/support/saved_text.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/must.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { ESCAPE = 0x1b, BYTE_ORDER_MARK = 0xfeff, REPLACEMENT = 0xfffd };

struct encoding {
    unsigned unit_size;
    bool big_endian;
};

static uint32_t take_unit(struct cursor *c, struct encoding encoding)
{
    uint32_t unit = (uint32_t)cursor_uint(c, encoding.unit_size);
    return encoding.big_endian ? __builtin_bswap32(unit) >> (32 - 8 * encoding.unit_size) : unit;
}

// Without a mark, a wide encoding shows in that most of its units are ASCII.
static bool is_encoded_as(struct bytes saved, struct encoding encoding)
{
    struct cursor c = cursor_over(bytes_clip(saved, 0, 1024));
    size_t units = cursor_left(&c) / encoding.unit_size, ascii = 0;
    for (size_t i = 0; i < units; i++) {
        uint32_t unit = take_unit(&c, encoding);
        if (i == 0 && unit == BYTE_ORDER_MARK)
            return true;
        ascii += unit > 0 && unit < 0x80;
    }
    return ascii * 2 > units;
}

static struct encoding detect_encoding(struct bytes saved)
{
    static const struct encoding wide[] = {{4, false}, {4, true}, {2, false}, {2, true}};
    for (size_t i = 0; i < COUNT(wide); i++)
        if (is_encoded_as(saved, wide[i]))
            return wide[i];
    return (struct encoding){.unit_size = 1};
}

static uint32_t take_character(struct cursor *c, struct encoding encoding)
{
    uint32_t character;
    if (encoding.unit_size == 1) {
        size_t length = text_decode_utf8((const char *)c->pos, cursor_left(c), &character);
        return length && cursor_take(c, length) ? character : cursor_u8(c);
    }
    character = take_unit(c, encoding);
    struct cursor ahead = *c;
    uint32_t low = take_unit(&ahead, encoding);
    if (character >> 10 == 0xd800 >> 10 && low >> 10 == 0xdc00 >> 10) {
        *c = ahead;
        return 0x10000 + ((character & 0x3ff) << 10 | (low & 0x3ff));
    }
    return character >> 11 == 0xd800 >> 11 || character > 0x10ffff ? REPLACEMENT : character;
}

// Takes what follows ESC, if it is "[", parameters and a final letter.
static bool skip_control_sequence(struct cursor *c, struct encoding encoding)
{
    struct cursor ahead = *c;
    if (take_unit(&ahead, encoding) != '[')
        return false;
    uint32_t unit;
    do
        unit = take_unit(&ahead, encoding);
    while (unit >= '0' && unit <= '?');
    if (unit < '@' || unit > '~')
        return false;
    *c = ahead;
    return true;
}

// Takes what follows a carriage return. A terminal's log may have several before one line feed.
static void skip_rest_of_line_end(struct cursor *c, struct encoding encoding)
{
    struct cursor ahead = *c;
    uint32_t unit = take_unit(&ahead, encoding);
    if (unit == '\r')
        unit = take_unit(&ahead, encoding);
    if (unit == '\n')
        *c = ahead;
}

// 0 for a character to drop.
static uint32_t plain_form(uint32_t character)
{
    switch (character) {
    case '\r':
    case 0x2028:
    case 0x2029:
        return '\n';
    case 0xa0:
    case 0x2007:
    case 0x202f:
        return ' ';
    case 0x200b:
    case 0x2060:
    case BYTE_ORDER_MARK:
        return 0;
    default:
        return character;
    }
}

static char *put_utf8(char *out, uint32_t character)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    *out++ = (char)(leads[more] | character >> 6 * more);
    while (more--)
        *out++ = (char)(0x80 | (character >> 6 * more & 0x3f));
    return out;
}

char *saved_text_decode(struct arena *arena, struct bytes saved)
{
    struct encoding encoding = detect_encoding(saved);
    char *text = must(arena_alloc_array(arena, saved.size + 1, 2)), *end = text; // Latin-1 doubles
    for (struct cursor c = cursor_over(saved); cursor_left(&c);) {
        if (encoding.unit_size == 1 && *c.pos >= ' ' && *c.pos < 0x80) {
            *end++ = (char)*c.pos++;
            continue;
        }
        uint32_t character = take_character(&c, encoding);
        if (character == ESCAPE && skip_control_sequence(&c, encoding))
            continue;
        if (character == '\r')
            skip_rest_of_line_end(&c, encoding);
        if (plain_form(character))
            end = put_utf8(end, plain_form(character));
    }
    return text;
}

char *saved_text_read(struct arena *arena, const char *path, size_t limit, struct error *err)
{
    bool standard_input = text_equal(path, "-");
    int fd = standard_input ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0) {
        error_set_errno(err, errno, "cannot open %s", path);
        return NULL;
    }
    SCRATCH_ARENA(scratch);
    struct writer saved = writer_to_arena(&scratch);
    for (ssize_t size = 1; size != 0 && saved.length <= limit && !saved.error;) {
        char part[1 << 16];
        size = read(fd, part, sizeof part);
        if (size > 0)
            writer_put(&saved, part, (size_t)size);
        else if (size < 0 && errno != EINTR)
            saved.error = errno;
    }
    if (!standard_input)
        close(fd);
    const char *name = standard_input ? "standard input" : path;
    if (saved.error)
        error_set_errno(err, saved.error, "cannot read %s", name);
    else if (saved.length > limit)
        error_set(err, "%s is larger than the limit of %'zu bytes", name, limit);
    else
        return saved_text_decode(arena, (struct bytes){(const uint8_t *)saved.data, saved.length});
    return NULL;
}

text_lines saved_text_lines(struct arena *arena, char *text)
{
    text_lines lines = {0};
    while (text && *text)
        must_push(arena, &lines, strsep(&text, "\n"));
    return lines;
}
