/* judge.h: decides what an execution was: a pass, a failure, a time-out or a crash. */
#pragma once

#include "tool/control/supervise/supervise.h"
#include "tool/trial/capture.h"

struct execution {
    const char *const *command;
    struct supervise_result end;
    struct report_process *hung; // as its recipe meant it to; or NULL
    struct try_output output;
    double seconds;
};

// Whether it crashed, other than by being killed.
bool process_leaves_core(const struct report_process *process);

// Both leave the tag to the caller.
struct try_outcome judge_command(struct arena *arena, const struct execution *execution);
struct try_outcome judge_failed_preparation(struct arena *arena, const struct execution *execution);
