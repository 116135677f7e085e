#include "tool/support/saved_text.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/encoding.h"
#include "tool/support/must.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { ESCAPE = 0x1b, BYTE_ORDER_MARK = 0xfeff };

static uint32_t take_character(struct cursor *c)
{
    uint32_t character;
    size_t length = text_decode_utf8((const char *)c->pos, cursor_left(c), &character);
    return length && cursor_take(c, length) ? character : cursor_u8(c);
}

// Takes what follows ESC, if it is "[", parameters and a final letter.
static bool skip_control_sequence(struct cursor *c)
{
    struct cursor ahead = *c;
    if (cursor_u8(&ahead) != '[')
        return false;
    uint8_t byte;
    do
        byte = cursor_u8(&ahead);
    while (byte >= '0' && byte <= '?');
    if (byte < '@' || byte > '~')
        return false;
    *c = ahead;
    return true;
}

// Takes what follows a carriage return. A terminal's log may have several before one line feed.
static void skip_rest_of_line_end(struct cursor *c)
{
    struct cursor ahead = *c;
    uint8_t byte = cursor_u8(&ahead);
    if (byte == '\r')
        byte = cursor_u8(&ahead);
    if (byte == '\n')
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

char *saved_text_decode(struct arena *arena, struct bytes saved)
{
    SCRATCH_ARENA(scratch);
    saved = encoding_to_utf8(&scratch, saved);
    char *text = must(arena_alloc_array(arena, saved.size + 1, 2)), *end = text; // Latin-1 doubles
    for (struct cursor c = cursor_over(saved); cursor_left(&c);) {
        if (*c.pos >= ' ' && *c.pos < 0x80) {
            *end++ = (char)*c.pos++;
            continue;
        }
        uint32_t character = take_character(&c);
        if (character == ESCAPE && skip_control_sequence(&c))
            continue;
        if (character == '\r')
            skip_rest_of_line_end(&c);
        if (plain_form(character))
            end = encoding_put_utf8(end, plain_form(character));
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
