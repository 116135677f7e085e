#include "tool/commands/symbolize/reader.h"

#include "engine/base/text.h"
#include "tool/support/must.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

enum { CHUNK = 64 << 10 };

void log_reader_start(struct log_reader *reader, struct arena *arena, int fd)
{
    *reader = (struct log_reader){
        .input.fd = fd,
        .text = must(arena_alloc(arena, LOG_LINE_LIMIT + CHUNK + 1)),
    };
}

static void fill(struct log_reader *reader)
{
    memmove(reader->text, reader->text + reader->start, reader->end - reader->start);
    reader->end -= reader->start;
    reader->start = 0;
    ssize_t got = text_input_read(&reader->input, reader->text + reader->end, CHUNK);
    reader->failed = got < 0;
    reader->ended = got <= 0;
    reader->end += got > 0 ? (size_t)got : 0;
    reader->text[reader->end] = '\0';
}

// The next line, if all of it is there.
static bool find_line(const struct log_reader *reader, struct log_line *out)
{
    const char *text = reader->text + reader->start;
    size_t size = reader->end - reader->start, length = 0;
    while (length < size && text[length] != '\n' && text[length] != '\r')
        length += text[length] ? strcspn(text + length, "\r\n") : 1;
    length = min_u64(length, LOG_LINE_LIMIT);
    *out = (struct log_line){.text = text, .length = length, .end_length = 0};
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
    return !reader->ended && !reader->input.pending.size && !find_line(reader, &line) &&
           poll(&(struct pollfd){.fd = reader->input.fd, .events = POLLIN}, 1, milliseconds) == 0;
}

void log_line_plain(struct log_line line, char *out)
{
    const char *end = line.text + line.length - line.end_length;
    for (const char *at = line.text; at < end;) {
        size_t plain = min_u64(strcspn(at, "\r\n\t\033"), (size_t)(end - at));
        out = mempcpy(out, at, plain);
        if ((at += plain) == end)
            break;
        size_t control = control_sequence_size(at, (size_t)(end - at), NULL);
        if (!control)
            *out++ = *at && *at != '\t' ? *at : ' ';
        at += max_u64(control, 1);
    }
    *out = '\0';
}

void log_text_show(struct writer *out, const char *text, size_t size)
{
    for (size_t at = 0, length; at < size; at += length) {
        bool passes = strchr("\t\r\n", text[at]);
        length = passes ? 1 : control_sequence_size(text + at, size - at, &passes);
        if (length && passes) {
            writer_put(out, text + at, length);
            continue;
        }
        uint32_t character;
        length = max_u64(text_decode_utf8(text + at, size - at, &character), 1);
        writer_printf(out, "%.*s", (int)length, text + at);
    }
}
