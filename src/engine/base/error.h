/* error.h: why something failed, as one line for a person.
 *
 * A function that can fail returns false or NULL and fills the caller's error. The message names
 * the cause and, where there is one, the remedy. The error may be NULL when nobody will read it.
 *
 * Signals: safe; raising an error never allocates. */
#pragma once

#include "engine/base/macros.h"

struct error {
    int code; // the errno behind it, or 0
    char message[508];
};

// These return false, so that failing is one statement. An argument may be err->message itself.
bool error_set(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
// Appends ": " and what `code` means.
bool error_set_errno(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3, 4);
bool error_out_of_memory(struct error *err);
