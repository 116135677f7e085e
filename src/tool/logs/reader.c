#include "tool/logs/reader.h"

#include "tool/support/must.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum { CHUNK = 64 << 10, TEXT_SIZE = LOG_LINE_LIMIT + 2 * CHUNK };

void log_reader_start(struct log_reader *reader, struct arena *arena, int fd)
{
    *reader = (struct log_reader){
        .fd = fd,
        .raw = must(arena_alloc(arena, CHUNK)),
        .text = must(arena_alloc(arena, TEXT_SIZE)),
    };
}

// Without a byte-order mark, UTF-16 shows by the zero in every other byte of ASCII.
static void detect_encoding(struct log_reader *reader)
{
    const uint8_t *b = reader->raw;
    bool has_four = reader->raw_size >= 4;
    reader->encoding = ENCODING_BYTES;
    if ((b[0] == 0xff && b[1] == 0xfe) || (has_four && b[0] && !b[1] && b[2] && !b[3]))
        reader->encoding = ENCODING_UTF16_LITTLE;
    else if ((b[0] == 0xfe && b[1] == 0xff) || (has_four && !b[0] && b[1] && !b[2] && b[3]))
        reader->encoding = ENCODING_UTF16_BIG;
}

static void put_utf8(struct log_reader *reader, uint32_t character)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = character < 0x80 ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    reader->text[reader->end++] = (char)(leads[more] | character >> 6 * more);
    while (more-- > 0)
        reader->text[reader->end++] = (char)(0x80 | (character >> 6 * more & 0x3f));
}

static uint32_t unit_at(const struct log_reader *reader, size_t at)
{
    bool big = reader->encoding == ENCODING_UTF16_BIG;
    return reader->raw[at + big] | reader->raw[at + !big] << 8;
}

// Returns how many bytes it used; half a character waits for the rest.
static size_t convert_utf16(struct log_reader *reader)
{
    size_t at = 0;
    for (; at + 2 <= reader->raw_size; at += 2) {
        uint32_t character = unit_at(reader, at);
        bool is_first_half = (character & 0xfc00) == 0xd800, has_more = at + 4 <= reader->raw_size;
        if (is_first_half && !has_more && !reader->ended)
            break;
        if (is_first_half && has_more && (unit_at(reader, at + 2) & 0xfc00) == 0xdc00) {
            at += 2;
            character = 0x10000 + ((character & 0x3ff) << 10 | (unit_at(reader, at) & 0x3ff));
        }
        if (character != 0xfeff)
            put_utf8(reader, (character & ~0x7ffU) == 0xd800 ? 0xfffd : character);
    }
    return at;
}

static void fill(struct log_reader *reader)
{
    memmove(reader->text, reader->text + reader->start, reader->end - reader->start);
    reader->end -= reader->start;
    reader->start = 0;

    ssize_t got = read(reader->fd, reader->raw + reader->raw_size, CHUNK - reader->raw_size);
    if (got < 0 && errno == EINTR)
        return;
    reader->error = got < 0 ? errno : 0;
    reader->ended = got <= 0;
    reader->raw_size += got > 0 ? (size_t)got : 0;
    if (reader->encoding == ENCODING_UNSEEN && reader->raw_size < 4 && !reader->ended)
        return;
    if (reader->encoding == ENCODING_UNSEEN)
        detect_encoding(reader);

    size_t used = reader->raw_size;
    if (reader->encoding == ENCODING_BYTES) {
        memcpy(reader->text + reader->end, reader->raw, used);
        reader->end += used;
    } else {
        used = convert_utf16(reader);
    }
    reader->raw_size -= used;
    memmove(reader->raw, reader->raw + used, reader->raw_size);
}

// The next line, if all of it is there.
static bool find_line(const struct log_reader *reader, struct log_line *out)
{
    const char *text = reader->text + reader->start;
    size_t size = reader->end - reader->start, length = 0;
    while (length < min_u64(size, LOG_LINE_LIMIT) && text[length] != '\n' && text[length] != '\r')
        length++;
    *out = (struct log_line){text, length, 0};
    if (length == LOG_LINE_LIMIT)
        return true;
    if (length == size)
        return reader->ended && size;
    if (text[length] == '\r' && length + 1 == size && !reader->ended)
        return false;
    out->end_length = text[length] == '\r' && length + 1 < size && text[length + 1] == '\n' ? 2 : 1;
    out->length += out->end_length;
    return true;
}

bool log_reader_next(struct log_reader *reader, struct log_line *out)
{
    while (!find_line(reader, out)) {
        if (reader->ended)
            return false;
        fill(reader);
    }
    reader->start += out->length;
    return true;
}

bool log_reader_is_idle(const struct log_reader *reader, int milliseconds)
{
    struct log_line line;
    return !reader->ended && !find_line(reader, &line) &&
           poll(&(struct pollfd){.fd = reader->fd, .events = POLLIN}, 1, milliseconds) == 0;
}

void log_line_plain(struct log_line line, char *out)
{
    const char *end = line.text + line.length - line.end_length;
    for (const char *at = line.text; at < end; at++) {
        size_t left = (size_t)(end - at);
        if (left > 1 && at[0] == '\033' && at[1] == '[') { // parameters, then one final letter
            for (at += 2; at + 1 < end && (uint8_t)*at < 0x40;)
                at++;
        } else if (left > 1 &&
                   memcmp(at, "\xc2\xa0", 2) == 0) { // a no-break space, from a web page
            *out++ = ' ';
            at++;
        } else if (left > 2 && memcmp(at, "\xef\xbb\xbf", 3) == 0) {
            at += 2;
        } else {
            *out++ = *at && *at != '\t' ? *at : ' ';
        }
    }
    *out = '\0';
}
