/* reader.h: a log's lines as they arrive, however it was saved.
 *
 * The text is decoded as encoding.h says. Line ends and colour codes stay, so that a copy differs
 * only by what is added to it. A line past the limit comes in pieces. */
#pragma once

#include "engine/base/writer.h"
#include "tool/support/encoding.h"

enum { LOG_LINE_LIMIT = 64 << 10 };

struct log_line {
    const char *text;
    size_t length;     // with its end
    size_t end_length; // of "\n", "\r\n" or "\r"; 0 for a piece, or a last line without one
};

struct log_reader {
    struct text_input input;
    char *text;
    size_t start, end;
    bool ended, failed; // input.problem says why it failed
};

void log_reader_start(struct log_reader *reader, struct arena *arena, int fd);

// The line is valid until the next call. False at the end.
bool log_reader_next(struct log_reader *reader, struct log_line *out);

// Whether the next line would take longer than that to come.
bool log_reader_is_idle(const struct log_reader *reader, int milliseconds);

// A line just read, without its end and its colour codes. `out` has room for its length and a NUL.
void log_line_plain(struct log_line line, char *out);

// Copies a log's text to a terminal: its colours pass, and other control characters are escaped.
void log_text_show(struct writer *out, const char *text, size_t size);
