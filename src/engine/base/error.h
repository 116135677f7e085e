/* error.h: why something failed, as a message.
 *
 * A function that can fail returns false or NULL and fills the caller's error. The message names
 * the cause and, where there is one, the remedy. The error may be NULL when nobody will read it.
 * It holds its own message, so copy it only with error_pass_on.
 *
 * Signals: safe; raising an error never allocates. */
#pragma once

#include "engine/base/message.h"

struct error {
    int code; // the errno behind it, or 0
    const struct message *cause;
    void *room[160];
};

// These give false, so that failing is one statement. An argument may be err->cause itself.
#define FAIL(err, id, template, ...)                                                               \
    error_pass_on(err, 0, CAUSE_MAKER_(0, ##__VA_ARGS__)(id, template, ##__VA_ARGS__))
// Appends ": " and what `code` means.
#define FAIL_ERRNO(err, code, id, template, ...)                                                   \
    ({                                                                                             \
        int code_ = (code);                                                                        \
        error_pass_on(err, code_, CAUSE_(id, template "{?: {errno}}", ##__VA_ARGS__, code_));      \
    })
#define CAUSE_(...) &MESSAGE_VALUE(__VA_ARGS__)
#define CAUSE_MAKER_(...)                                                                          \
    NINTH_(__VA_ARGS__, CAUSE_, CAUSE_, CAUSE_, CAUSE_, CAUSE_, CAUSE_, CAUSE_, PHRASE, 0)

bool error_pass_on(struct error *err, int code, const struct message *cause);
bool error_out_of_memory(struct error *err);

// NULL for a rare one. Unlike strerror, it takes no lock.
const char *errno_text(int code);
