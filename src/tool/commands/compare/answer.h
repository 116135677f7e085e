/* answer.h: the answer of `inquest compare`. */
#pragma once

#include "tool/commands/compare/differences.h"
#include "tool/trial/series.h"

struct compare_answer {
    const char *tool_version, *redacted;
    struct series_summary series;
    size_t runs;
    VECTOR(struct side) sides;
    struct differences differences;
    bool shows_values; // of environment variables
    message_list hints;
    struct next_step *next_step; // or NULL
};

extern const struct answer_kind compare_answer;
