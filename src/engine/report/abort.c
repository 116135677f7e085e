// Why a process aborted: from the message that glibc keeps, or from the way it came.
#include "engine/base/text.h"
#include "engine/report/cause.h"

enum { MESSAGE_LIMIT = 2048, ABORT_FRAMES = 64 };

// It may lie under the frames of a handler that raised the signal again.
static const struct stack_frame *find_abort(const struct stack_frame *frame)
{
    for (int depth = 0; frame && depth < ABORT_FRAMES; depth++, frame = frame->caller)
        if (text_equal(stack_frame_function(frame), "abort"))
            return frame;
    return NULL;
}

// A program may survive an assertion, and abort or raise the signal later for a reason of its own.
static bool was_aborted_by_libc(const struct analysis *a, const struct stack_frame *top)
{
    const struct stack_frame *frame = find_abort(top);
    if (!frame) { // unless the stack was lost before it could show that
        for (frame = top; frame->caller && frame->caller->place;)
            if ((frame = frame->caller)->place->module != top->place->module)
                return false;
        return a->stacks[0].stop != STOP_OUTERMOST;
    }
    if (!frame->caller)
        return true;
    const char *caller = stack_frame_function(frame->caller);
    return frame->place && frame->caller->place &&
           frame->caller->place->module == frame->place->module &&
           (!caller || text_starts_with(caller, "__"));
}

// glibc keeps its last words for debuggers, behind a 32-bit size.
static char *glibc_message(struct analysis *a)
{
    const struct stack_frame *frame = analysis_past_vdso(analysis_fault_frame(a));
    struct symbol symbol;
    uint64_t address;
    if (!frame || !frame->place || !was_aborted_by_libc(a, frame) ||
        !module_symbol_named(frame->place->module, "__abort_msg", &symbol) ||
        !space_read_word(a->space, symbol.address, &address) || !address)
        return NULL;
    char *text = memory_read_string(&a->space->memory, a->arena, address + 4, MESSAGE_LIMIT);
    for (size_t end = text ? strlen(text) : 0; end > 0 && text[end - 1] == '\n';)
        text[--end] = '\0';
    return text && *text ? text : NULL;
}

enum crash_kind cause_kind_of_message(const char *message)
{
    static const struct {
        const char *words;
        enum crash_kind kind;
    } known[] = {
        {"malloc assertion failure", CRASH_HEAP_CORRUPTION},
        {": sysmalloc: ", CRASH_HEAP_CORRUPTION},
        {"Assertion `", CRASH_ASSERTION},
        {"Unexpected error: ", CRASH_ASSERTION},
        {"stack smashing detected", CRASH_STACK_SMASH},
        {"double free or corruption (out)", CRASH_HEAP_CORRUPTION},
        {"double free or corruption (!prev)", CRASH_HEAP_CORRUPTION},
        {"double free", CRASH_DOUBLE_FREE},
        {"(): invalid pointer", CRASH_INVALID_FREE},
        {"malloc", CRASH_HEAP_CORRUPTION},
        {"free(): ", CRASH_HEAP_CORRUPTION},
        {"realloc(): ", CRASH_HEAP_CORRUPTION},
        {"corrupted ", CRASH_HEAP_CORRUPTION},
        {"invalid fastbin", CRASH_HEAP_CORRUPTION},
        {"tcache", CRASH_HEAP_CORRUPTION},
    };
    for (size_t i = 0; i < COUNT(known); i++)
        if (text_contains(message, known[i].words))
            return known[i].kind;
    return CRASH_ABORT;
}

enum crash_kind cause_likely_heap_bug(const char *message)
{
    static const char *const of_free_lists[] = {"unaligned", "linked list", "unsorted chunks",
                                                "fastbin", "tcache"};
    for (size_t i = 0; i < COUNT(of_free_lists); i++)
        if (text_contains(message, of_free_lists[i]))
            return CRASH_USE_AFTER_FREE;
    return text_contains(message, "(!prev)") ? CRASH_DOUBLE_FREE : CRASH_HEAP_OVERFLOW;
}

void cause_describe_abort(struct analysis *a, struct report_crash *crash)
{
    static const struct {
        const char *functions[8];
        enum crash_kind kind;
        const char *summary;
    } ways[] = {
        {{"__assert_fail", "std::__glibcxx_assert_fail"}, CRASH_ASSERTION, "an assertion failed"},
        {{"__stack_chk_fail"},
         CRASH_STACK_SMASH,
         "the stack protector found its canary overwritten"},
        {{"__cxa_pure_virtual"}, CRASH_ABORT, "it called a pure virtual function"},
        {{"std::terminate", "__cxxabiv1::__terminate", "std::__terminate", "__cxa_throw",
          "__gxx_personality_v0"},
         CRASH_UNCAUGHT_EXCEPTION,
         "std::terminate was called"},
        {{"rust_panic", "std::panicking::rust_panic", "std::panicking::panic_with_hook",
          "core::panicking::", "rust_begin_unwind", "runtime.fatalpanic", "runtime.gopanic"},
         CRASH_PANIC,
         "it panicked; the message went to its standard error"},
        {{"runtime.fatalthrow"}, CRASH_ABORT, "Go's runtime met a fatal error"},
    };
    if ((crash->abort_message = glibc_message(a))) {
        crash->summary = OLD_SENTENCE(crash->abort_message);
        // A translated assertion has none of the known words, but its condition may have some.
        bool is_assertion = analysis_pass_through(a, ways[0].functions);
        crash->kind = is_assertion && !text_contains(OLD_WORDS(crash->summary), "Assertion `")
                          ? CRASH_ASSERTION
                          : cause_kind_of_message(OLD_WORDS(crash->summary));
        return;
    }
    crash->kind = CRASH_ABORT;
    crash->summary = OLD_SENTENCE(find_abort(analysis_fault_frame(a)) ? "it called abort()"
                                  : a->fault.has_sender               ? "it sent SIGABRT to itself"
                                                                      : "it got SIGABRT");
    for (size_t i = 0; i < COUNT(ways); i++) {
        if (analysis_pass_through(a, ways[i].functions)) {
            crash->kind = ways[i].kind;
            crash->summary = OLD_SENTENCE(ways[i].summary);
            break;
        }
    }
    if (crash->kind == CRASH_UNCAUGHT_EXCEPTION) {
        const char *exception = cause_current_exception(a);
        crash->kind = exception ? crash->kind : CRASH_ABORT;
        crash->summary = exception ? OLD_SENTENCE(exception) : crash->summary;
    }
}
