/* output_line.h: questions about one line of a command's output.
 *
 * A line's *fields* are its words that hold a digit: counts, times, addresses, temporary names.
 * Its *shape* is all the rest, so lines of one shape came from one print statement. */
#pragma once

#include "engine/base/macros.h"

// Drops colours and the like, and white space at the end. Returns the new length.
size_t output_line_clean(char *line);

// Whether it is how the C library, a runtime or a compiler starts to tell of its own crash.
bool output_line_announces_crash(const char *line);

// What follows the word in a compiler's `a.c:1:2: error: ...`, `error[E0282]: ...` or `Error: ...`.
// NULL for any other line, and for one that only sums up or tells of a crash.
const char *output_line_error(const char *line);

// The first field at or after `text`, with its length; or NULL.
const char *output_line_next_field(const char *text, size_t *length);

uint64_t output_line_shape(const char *line);
