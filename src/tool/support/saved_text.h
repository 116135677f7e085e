/* saved_text.h: a small file of text, as encoding.h takes it, read whole and cut into lines. */
#pragma once

#include "engine/base/error.h"

typedef VECTOR(char *) text_lines;

// Reads a file or a pipe, or standard input for "-". Every line of the result ends with "\n", and
// colour codes are left out. NULL if it has more than `limit` bytes, or a NUL.
char *saved_text_read(struct arena *arena, const char *path, size_t limit, struct error *err);

// Cuts the text, in place, into lines without their ends.
text_lines saved_text_lines(struct arena *arena, char *text);
