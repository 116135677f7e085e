/* saved_text.h: text as people save or paste it, turned into plain UTF-8 lines.
 *
 * It reads UTF-8, and UTF-16 or UTF-32 of either byte order, with or without a byte-order mark.
 * A byte that is not UTF-8 is taken for Latin-1. Every kind of line end becomes "\n" and every
 * no-break space a space; NULs, zero-width characters and terminal colour codes are dropped. */
#pragma once

#include "engine/base/cursor.h"
#include "engine/base/error.h"
#include "engine/base/vector.h"

typedef VECTOR(char *) text_lines;

// The result ends with a NUL, and holds no other.
char *saved_text_decode(struct arena *arena, struct bytes saved);

// Reads a file or a pipe, or standard input for "-". NULL if it has more than `limit` bytes.
char *saved_text_read(struct arena *arena, const char *path, size_t limit, struct error *err);

// Cuts the text, in place, into lines without their ends.
text_lines saved_text_lines(struct arena *arena, char *text);
