// The condition of an assertion whose text glibc did not keep.
#include "engine/base/text.h"
#include "engine/report/cause.h"
#include "tool/explain/explain.h"

enum { SEARCHED_FRAMES = 8, TEXT_LIMIT = 2048, RCX = 2, RDI = 5 };

static void explain_assertion(struct analysis *analysis)
{
    static const struct {
        const char *function;
        unsigned condition_register;
    } reporters[] = {{"__assert_fail", RDI}, {"std::__glibcxx_assert_fail", RCX}};
    struct report_crash *crash = analysis->process->crash;
    if (crash->kind != CRASH_ASSERTION || text_contains(crash->abort_message, "`") ||
        analysis->space->arch != &arch_x86_64)
        return;
    const struct stack_frame *frame = analysis_fault_frame(analysis);
    for (int depth = 0; frame->caller && depth < SEARCHED_FRAMES; depth++, frame = frame->caller) {
        for (size_t i = 0; i < COUNT(reporters); i++) {
            uint64_t address;
            if (!text_equal(stack_frame_function(frame), reporters[i].function) ||
                !explain_constant_argument(analysis, frame->caller, reporters[i].condition_register,
                                           &address))
                continue;
            const char *text = memory_read_string(&analysis->space->memory, analysis->space->arena,
                                                  address, TEXT_LIMIT);
            if (text)
                crash->summary = cause_failed_assertion(analysis->arena, NULL, text);
        }
    }
}

const struct explainer assertion_explainer = {.order = 20, .explain = explain_assertion};
