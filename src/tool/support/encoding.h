/* encoding.h: text that users bring, and the writing of UTF-8.
 *
 * Such text is UTF-8 or plain bytes, with any line ends, with or without a byte-order mark. It is
 * UTF-16 or UTF-32 only if its mark says so. Nothing is guessed or mended. */
#pragma once

#include "engine/base/error.h"
#include "engine/base/writer.h"

#include <sys/types.h>

#define UTF8_MARK "\xef\xbb\xbf"

// The whole of a file, without its mark and converted if the mark asks for it. `*text` may borrow
// `saved`. The error does not name the file, and reads well after "cannot read FILE: ".
bool encoding_decode(struct arena *arena, struct bytes saved, struct bytes *text,
                     struct error *err);

// Takes a line and its end, which is LF, CRLF, CR or the end of the text. Gives it without the end.
struct bytes text_take_line(struct cursor *text);

// A stream, which may be interactive. Start it as {.fd = fd}.
struct text_input {
    int fd;
    bool has_begun;
    struct bytes pending; // decoded, and not yet read
    struct arena arena;   // is released at the end of the stream
    struct error problem; // why a read failed
};

// As read(2), less the mark. It retries after EINTR and EAGAIN. A stream in UTF-16 or UTF-32 is
// read to its end first.
ssize_t text_input_read(struct text_input *input, char *out, size_t room);

// The size of the terminal's control sequence (ESC, "[", parameters, a letter) that starts the
// text, or 0. `is_colour`, which may be NULL, tells whether it does no more than colour.
size_t control_sequence_size(const char *text, size_t size, bool *is_colour);

// NUL, half a surrogate pair and what is no character are written as U+FFFD.
void utf8_write_character(struct writer *out, uint32_t character);
void utf8_write_utf16(struct writer *out, const uint16_t *units, size_t count);

// Turns each %XX into its byte, as in a URL. NULL stays NULL.
const char *percent_decode(struct arena *arena, const char *text);
