/* capture.h: collects what a try prints, in bounded memory however much that is.
 *
 * A thread reads while the caller supervises. It keeps the first and last 32 KiB, and looks at
 * every line as it passes; a line longer than 4 KiB is seen in pieces. */
#pragma once

#include "engine/base/error.h"
#include "tool/explain/announcement.h"
#include "tool/trial/try.h"

struct try_output {
    const char *text; // as for a try_outcome's `output`
    uint64_t size, hash;
    const struct announcement *announcement; // which has read all of it
    const char *error_lines;                 // as for a try_outcome
    const char *first_error;                 // a line; or NULL
    const char *last_line;                   // or NULL
    const char *matched_line, *matched_part; // the first, or NULL
};

// `pattern` may be NULL. The capture lives in the arena. NULL on failure.
struct output_reader *capture_start(struct arena *arena, const char *pattern, bool terminal,
                                    struct error *err);

// Where the command should write.
int capture_input(const struct output_reader *capture);

// Says that a process has crashed, so nothing printed from now on is the last line that it reached.
void capture_note_crash(struct output_reader *capture);

// Call it when the writers have ended.
struct try_output capture_finish(struct output_reader *capture);
