#include "tool/explain/origin_advice.h"

#include "engine/base/text.h"

bool origin_may_be_found(const struct report_process *process)
{
    const struct report_crash *crash = process->crash;
    if (!crash || (!crash->signal && crash->kind != CRASH_PANIC))
        return false;
    switch (crash->kind) {
    case CRASH_OTHER:
    case CRASH_STACK_OVERFLOW:
    case CRASH_HANG:
    case CRASH_DEADLOCK:
    case CRASH_KILLED:
    case CRASH_LOAD_FAILURE:
    case CRASH_MATCHED_OUTPUT:
    case CRASH_INTERNAL_ERROR:
    case CRASH_SANITIZER:
    case CRASH_ILLEGAL_INSTRUCTION:
        return false;
    default:
        return true;
    }
}

bool origin_would_help(const struct report_process *process)
{
    if (!origin_may_be_found(process) || !text_equal(process->arch, "x86_64"))
        return false;
    // A cause that is sure comes with a remedy of its own.
    vector_for_each (advice, &process->advice)
        if (text_equal(advice->id, "use-guard") ||
            message_equal(advice->problem, process->crash->summary))
            return false;
    if (process->threads.count) // a chain through a JIT's code and heap is seldom of use
        vector_for_each (frame, &process->threads.items[0].frames)
            if (frame->runtime && !text_equal(frame->runtime, "python"))
                return false;
    const struct report_crash *crash = process->crash;
    enum crash_kind kind = crash->kind;
    bool was_sent =
        !crash->has_address && !crash->instruction && !text_equal(crash->signal, "SIGABRT");
    if (kind == CRASH_PANIC)
        return message_is(crash->summary, "rust-panic");
    return !crash->block && !was_sent && kind != CRASH_ABORT && kind != CRASH_BUS_ERROR &&
           kind != CRASH_UNCAUGHT_EXCEPTION;
}

void origin_drop_advice(struct report_process *process)
{
    size_t kept = 0;
    vector_for_each (advice, &process->advice)
        if (!text_equal(advice->id, "use-guard"))
            process->advice.items[kept++] = *advice;
    process->advice.count = kept;
}
