/* answer.h: the answer of `inquest reduce`. */
#pragma once

#include "tool/commands/reduce/job/bug.h"
#include "tool/trial/tally.h"

enum reduce_end {
    REDUCE_FINISHED,
    REDUCE_MAX_RUNS,
    REDUCE_MAX_TIME,
    REDUCE_INTERRUPTED,
    REDUCE_LOST,   // the crash stopped coming, even from the untouched input
    REDUCE_BROKEN, // `error` says why
};

// One that was met and not followed.
struct other_crash {
    const char *signature;
    const struct message *summary;
    size_t size;      // of its smallest input
    const char *path; // of the folder that has it; NULL until the job ends
};
typedef VECTOR(struct other_crash) other_crashes;

typedef VECTOR(struct size_point) size_history; // of the best result

struct reduce_answer {
    const char *tool_version, *redacted;
    enum reduce_end end;
    const struct message *error;
    const char *out;
    const char *prepare; // or NULL
    text_list command;   // as it is run in OUT
    enum bug_kind bug;
    const char *other; // the shell command whose output differs; or NULL
    size_t runs, steps_back;
    size_t drifts; // the steps back that were taken since a sure bug had become flaky
    double seconds;
    size_t bytes_before, bytes_after, files_before, files_after;
    size_history sizes;

    const char *signature;
    text_list signatures;        // all that the untouched input gave
    struct tally final;          // of the result's own runs
    bool lacks_rate;             // too many slow ones were cut off
    const struct report *report; // or NULL
    const char *node;            // that the report is from; NULL for this machine
    struct nodes nodes;

    bool anonymized;     // was asked for
    bool is_not_private; // and was not done
    text_list surviving_words, surviving_keywords, surviving_numbers;
    other_crashes others;
    VECTOR(struct report_advice) advice;
    struct next_step *next_step; // or NULL
};

extern const struct answer_kind reduce_answer;
extern const struct shape other_crash_shape; // which the journal has too
