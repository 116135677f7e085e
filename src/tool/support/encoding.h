/* encoding.h: UTF-16 and UTF-32, as Windows tools save text, turned into UTF-8.
 *
 * Either byte order is known by its byte-order mark, or else by the zeros in its ASCII. Any other
 * text is left byte for byte as it is. */
#pragma once

#include "engine/base/arena.h"
#include "engine/base/cursor.h"

#include <sys/types.h>

struct text_encoding {
    unsigned unit_size; // 0 until it is known
    bool big_endian;
};

// The whole of a file, without its byte-order mark. It may borrow `saved`.
struct bytes encoding_to_utf8(struct arena *arena, struct bytes saved);

// The byte that ends its lines: a carriage return only if it has no line feed.
char encoding_line_end(struct bytes text);

// Returns the end of what it wrote, which is at most 4 bytes.
char *encoding_put_utf8(char *out, uint32_t character);

// A stream, which may be interactive. Start it as {.fd = fd}.
struct text_input {
    int fd;
    struct text_encoding encoding;
    size_t held; // bytes of `raw` that are not yet a whole character
    uint8_t raw[16 << 10];
};

enum { TEXT_INPUT_LEAST_ROOM = 16 };

// As read(2), but it gives UTF-8.
ssize_t text_input_read(struct text_input *input, char *out, size_t room);
