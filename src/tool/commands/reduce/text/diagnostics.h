/* diagnostics.h: the errors in a compiler's output: their kinds, and the names that they quote. */
#pragma once

#include "engine/base/cursor.h"
#include "engine/base/vector.h"

// For each error, a hash of its code or of its wording, less the names and numbers in it.
typedef VECTOR(uint64_t) error_kinds;

error_kinds errors_of(struct arena *arena, const char *output);

// Whether `errors` has more of some kind than `known` has.
bool errors_exceed(const error_kinds *errors, const error_kinds *known);

// Makes `known` hold as many of each kind as `errors` does.
void errors_allow(struct arena *arena, error_kinds *known, const error_kinds *errors);

// The words that the first few complaints quote, or all of one that quotes none.
typedef VECTOR(struct bytes) quoted_words;
quoted_words words_complained_of(struct arena *arena, const char *output);
