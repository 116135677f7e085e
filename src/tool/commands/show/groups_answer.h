/* groups_answer.h: the answer of `inquest show` on many reports: which are the same bug. */
#pragma once

#include "tool/format/view/view.h"

struct signature_group {
    const char *signature;
    size_t count, places; // the second counts different lines of source
    enum crash_kind kind;
    const struct message *summary;
    const char *program, *function, *label, *first_seen, *last_seen;
    text_list sources;
    const struct report *report; // or NULL
};

struct groups_answer {
    const char *tool_version, *redacted;
    size_t reports, crashes, without_crash, other_files;
    VECTOR(struct signature_group) groups;
    message_list incomplete;
    struct next_step *next_step; // or NULL
};

extern const struct answer_kind groups_answer;
