/* summary.h: the answer of `inquest reduce`, as data, text and JSON. */
#pragma once

#include "engine/report/render.h"
#include "tool/commands/reduce/job/records.h"
#include "tool/commands/reduce/text/words.h"
#include "tool/trial/nodes.h"
#include "tool/trial/statistics.h"

enum { SUMMARY_VERSION = 1 };

enum reduce_end {
    REDUCE_FINISHED,
    REDUCE_MAX_RUNS,
    REDUCE_MAX_TIME,
    REDUCE_INTERRUPTED,
    REDUCE_LOST,   // the crash stopped coming, even from the untouched input
    REDUCE_BROKEN, // `trouble` says why
};

struct summary {
    enum reduce_end end;
    const char *trouble;
    const char *out;
    const char *const *command; // as it is run in OUT; ends with NULL
    size_t runs, steps_back;
    double seconds;
    size_t bytes_before, bytes_after, files_before, files_after;
    size_history sizes;

    const char *signature;
    text_list signatures; // all that the untouched input gave
    struct sample final;
    struct interval interval;
    bool interval_is_exact;
    bool has_rate; // else too many slow runs were cut off for the share of crashes to tell it
    const struct report *report; // or NULL
    const char *node;            // that the report is from; NULL for this machine
    node_counts nodes;

    bool anonymized;
    text_list surviving_words, surviving_keywords, surviving_numbers;
    other_crashes others;
    text_list other_folders; // one for each of the others
    VECTOR(struct report_advice) advice;
};

// Why a result is partial, given the JSON's "end". NULL if it is not.
const char *reduce_end_note(const char *id);

void summary_write_text(struct writer *out, const struct summary *summary,
                        const struct text_style *style);
void summary_write_json(struct writer *out, const struct summary *summary);
