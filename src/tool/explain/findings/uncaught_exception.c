// Why an exception ended in std::terminate, and whose thread was still joinable.
#include "engine/base/text.h"
#include "engine/report/cause.h"
#include "tool/explain/code_scan.h"
#include "tool/explain/explain.h"
#include "tool/explain/root_cause.h"

#include <signal.h>

enum { SEARCHED_FRAMES = 256, ABORT_FRAMES = 16, UNWINDER_FRAMES = 3, UNWINDER_BYTES = 8192 };

static bool is_in(const struct stack_frame *frame, const char *function)
{
    return text_equal(stack_frame_function(frame), function);
}

// GCC's unwinder keeps the stack pointer and the address of the frame that it has come to side by
// side, in a context on its own stack. Another context there has the frame at which it began.
static const struct stack_frame *frame_being_unwound(struct space *space,
                                                     const struct stack_frame *personality)
{
    const struct stack_frame *unwinder = personality, *found = NULL;
    for (int i = 0; i < UNWINDER_FRAMES && unwinder->caller; i++)
        if (text_starts_with(stack_frame_function(unwinder = unwinder->caller), "_Unwind_R") &&
            !text_ends_with(stack_frame_function(unwinder), "Phase2"))
            break;
    uint64_t word = space->arch->word_size, start = personality->frame.cfa, sp, pc;
    for (uint64_t at = start;
         at < min_u64(unwinder->frame.cfa - 2 * word, start + UNWINDER_BYTES) &&
         space_read_word(space, at, &sp) && space_read_word(space, at + word, &pc);
         at += word) {
        const struct stack_frame *frame = found ? found->caller : unwinder->caller;
        for (int depth = 0; frame && sp >= unwinder->frame.cfa && depth < SEARCHED_FRAMES;
             depth++, frame = frame->caller)
            if (frame->frame.pc == pc && frame->frame.registers.value[space->arch->sp] == sp)
                found = frame;
    }
    return found;
}

// Clang catches the exception in the function and calls a helper. GCC leaves it to the unwinder.
static const struct stack_frame *refusing_frame(struct analysis *a)
{
    const struct stack_frame *frame = analysis_fault_frame(a);
    for (int depth = 0; frame && depth < ABORT_FRAMES && frame_written_call(frame) == NULL;
         depth++, frame = frame->caller) {
        if (is_in(frame, "__clang_call_terminate"))
            return frame->caller;
        if (is_in(frame, "__gxx_personality_v0"))
            return frame_being_unwound(a->space, frame);
    }
    return NULL;
}

static void explain_noexcept(struct analysis *a)
{
    const struct stack_frame *frame = refusing_frame(a);
    if (!frame || !frame->place)
        return;
    // DWARF does not mark noexcept, so of calls that were inlined it may be any.
    const source_calls *calls = &frame->place->calls;
    message_list places = {0};
    bool has_destructor = false;
    vector_for_each (call, calls)
        if (call->function && (calls->count == 1 || call_is_written(frame->place, call))) {
            has_destructor |= text_contains(call->function, "::~");
            vector_push(a->arena, &places, call_place(a->arena, call));
        }
    ADD_DETAIL(
        a, "exception-left-noexcept",
        "it could not leave {?{several:flag}one of }{functions:message=a function}, which is "
        "noexcept{?{destructor:flag}, as a destructor is by default}",
        places.count > 1, &places, has_destructor);
    analysis_advise(a, NO_MODULE, PHRASE("noexcept-terminates", "no handler outside it can help"),
                    PHRASE("catch-inside",
                           "catch the exception inside that function, or declare it "
                           "noexcept(false)"));
}

static void explain_joinable(struct analysis *a)
{
    const struct stack_frame *frame;
    if (written_frames(a, &frame, 1)) {
        struct source_call call = *frame_written_call(frame);
        if (frame->place->calls.count > 1) // the optimiser may have given several threads one call
            call.position = (struct source_position){0};
        ADD_DETAIL(a, "joinable-thread-place", "that was in {place:message=code without names}",
                   call_place(a->arena, &call));
    } else if (analysis_pass_through(a, (const char *const[]){"exit", NULL})) {
        ADD_DETAIL(a, "joinable-thread-at-exit",
                   "it belongs to a global or a static variable, which exit was destroying");
    }
}

// The ways that lead to one call of std::terminate, which an optimiser may have made of several.
struct ways_in {
    size_t from_threads, from_others;
    bool has_joinable; // a thread that is tested there has an id
};

// The id is the address of the thread's control block, which begins with a pointer to itself.
static bool tests_live_id(struct space *space, const struct stack_frame *frame,
                          const struct instruction *test)
{
    uint64_t address, id, self;
    return test->access_count &&
           access_address(space->arch, &test->accesses[0], &frame->frame.registers, &address) &&
           space_read_word(space, address, &id) && id && space_read_word(space, id, &self) &&
           self == id;
}

static bool is_thread_check(const struct place *place)
{
    for (size_t i = 0; place && i < place->calls.count; i++)
        if (cause_is_thread_check(place->calls.items[i].function))
            return true;
    return false;
}

static void add_ways(struct space *space, const struct stack_frame *frame, uint64_t part,
                     struct ways_in *ways)
{
    enum { CALL_SIZE = 5 };
    uint64_t call = frame->frame.pc - CALL_SIZE;
    struct instruction previous = {0};
    for (struct code_scan scan = code_scan_start(space, part); code_scan_next(&scan);
         previous = scan.instruction) {
        const struct instruction *in = &scan.instruction;
        bool runs_on = in->does != DOES_CALL && in->does != DOES_JUMP && in->does != DOES_RETURN &&
                       (in->does != DOES_OTHER || in->written || in->access_count); // no padding
        if (in->target != call && (scan.at + in->length != call || !runs_on))
            continue;
        bool is_check = is_thread_check(space_place(space, scan.at));
        ways->from_threads += is_check;
        ways->from_others += !is_check;
        ways->has_joinable |= is_check && tests_live_id(space, frame, &previous);
    }
}

static void explain_inlined_check(struct analysis *a)
{
    const struct stack_frame *frame;
    const struct source_call *caller = cause_terminate_caller(a, &frame);
    if (!caller || !caller->scope_count || cause_is_thread_check(stack_frame_function(frame)))
        return;
    struct ways_in ways = {0};
    // The call may be reached from the function's cold part, or lie in it.
    for (struct range_list parts = die_ranges(frame->place->function); range_list_next(&parts);)
        add_ways(a->space, frame, parts.start + frame->place->module->debug_bias, &ways);
    bool is_sure = ways.from_threads && !ways.from_others;
    if (is_sure || ways.has_joinable ||
        (!ways.from_others && cause_is_thread_check(caller->function)))
        cause_describe_joinable_thread(a, false, !is_sure);
}

static void explain_uncaught_exception(struct analysis *a)
{
    const struct report_crash *crash = a->process->crash;
    if (a->fault.signal == SIGABRT)
        explain_inlined_check(a);
    if (crash->kind == CRASH_UNCAUGHT_EXCEPTION)
        explain_noexcept(a);
    else if (message_is(crash->summary, "joinable-thread-destroyed"))
        explain_joinable(a);
}

const struct explainer uncaught_exception_explainer = {.order = 90,
                                                       .explain = explain_uncaught_exception};
