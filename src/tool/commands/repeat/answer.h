/* answer.h: the answer of `inquest repeat`. */
#pragma once

#include "tool/trial/series.h"
#include "tool/trial/tally.h"

struct repeat_answer {
    const char *tool_version, *redacted;
    struct series_summary series;
    text_list command;
    struct tally tally;
    message_list hints;
    const char *next_compare, *next_reduce; // commands to run; NULL without a crash
    struct next_step *next_step;            // or NULL
};

extern const struct answer_kind repeat_answer;
