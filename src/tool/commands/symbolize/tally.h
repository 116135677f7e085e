/* tally.h: how many of a log's frames were named, and why the rest were not. */
#pragma once

#include "engine/base/arena.h"

enum frame_outcome {
    OUTCOME_NAMED,
    OUTCOME_NO_LINE, // but it has its function
    OUTCOME_NAMED_IN_LOG,
    OUTCOME_NO_SYMBOL,
    OUTCOME_FILE_MISSING,
    OUTCOME_OTHER_BUILD,
    OUTCOME_NEEDS_EXE,
    OUTCOME_NO_FIT,
    OUTCOME_IN_NO_FILE,
    OUTCOME_COUNT,
};

enum { TALLY_FILE_LIMIT = 3 };

struct log_tally {
    struct outcome_tally {
        size_t count;
        const char *files[TALLY_FILE_LIMIT + 1]; // one more than is shown
    } outcomes[OUTCOME_COUNT];
    size_t untried_runs; // of addresses in a layout that is not known
};

// `file` may be NULL. Its name is copied to `arena`.
void log_tally_add(struct log_tally *tally, struct arena *arena, enum frame_outcome outcome,
                   const char *file);

void log_tally_say(const struct log_tally *tally, struct arena *arena, bool has_programs);
