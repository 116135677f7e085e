/* answer.h: the answer of `inquest check`: will each file start, and if not, why not. */
#pragma once

#include "tool/format/view/view.h"
#include "tool/target/loader/target.h"

struct check_answer {
    const char *tool_version, *redacted;
    const char *name, *arch, *level, *glibc, *kernel; // of the target
    const struct message *assumption;
    struct check_results results;
    struct next_step *next_step; // or NULL
};

struct check_answer check_answer_of(struct arena *arena, const struct target_machine *target,
                                    struct check_results results);

extern const struct answer_kind check_answer;
