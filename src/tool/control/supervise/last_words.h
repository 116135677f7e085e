/* last_words.h: tells from a program's output whether it gave up over a failure, or got over it.
 *
 * Programs try for libraries that they can do without, so a failed dlopen proves nothing. One that
 * gives up says why, and after that prints no more than a stack trace. All that is read here is
 * the program's own text, and any doubt counts for silence.
 *
 * Limits: the first 1,023 bytes of each line. A zeroed struct has read nothing. */
#pragma once

#include "engine/base/cursor.h"

// How a program would speak of a failure. Any may be NULL.
struct failure_names {
    const char *file, *other_file; // base names
    const char *detail;            // from the loader's own words; without it a file's name will do
};

enum mention { MENTION_NONE, MENTION_VAGUE, MENTION_EXACT };

struct last_words {
    enum mention mention; // in what it has said last
    size_t failure;       // that is meant
    bool is_final;        // a runtime has shown it as an error that nothing handled
    bool is_in_trace;     // that came with a runtime's account of an error that ends the program
    int fd;               // to which that went
    unsigned mention_count;

    bool has_spoken, has_complained; // at all; and on standard error
    bool is_in_test_error, is_in_traceback;
    int line_fd;
    size_t length;
    char line[1024];
};

// Takes what is being written to `fd`. The failures are those so far, oldest first.
void last_words_read(struct last_words *words, const struct failure_names *failures, size_t count,
                     int fd, struct bytes text);

// Takes a last line that has no end.
void last_words_finish(struct last_words *words, const struct failure_names *failures,
                       size_t count);
