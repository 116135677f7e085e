/* option_words.h: a struct as the options of a command line, by its shape: --KEY VALUE.
 *
 * Unlike JSON, words hold any bytes, as paths and commands may. A shape can have flags, 64-bit
 * numbers, texts, lists of texts and spliced objects. A text with choices may be empty, and is
 * spelled --KEY[=VALUE]. What is zero or NULL is left out. */
#pragma once

#include "engine/base/fields.h"

// Ends the options with "--" and adds `operands`, which end with NULL, unless that is NULL itself.
text_list option_words(struct arena *arena, const struct shape *shape, const void *object,
                       const char *const *operands);

// Fills in a zeroed object, which borrows the words. They end with NULL. Returns the operands, or
// NULL if a word before them is not an option of the shape.
const char *const *option_words_load(struct arena *arena, const struct shape *shape,
                                     const char *const *words, void *object);

// For a file or a socket: each word with its NUL, and back. The latter list ends with NULL.
struct bytes words_pack(struct arena *arena, text_list words);
const char *const *words_unpack(struct arena *arena, struct bytes packed);
