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

static char *last_words_at(struct analysis *a, uint64_t address)
{
    char *text = memory_read_string(&a->space->memory, a->arena, address, MESSAGE_LIMIT);
    for (size_t end = text ? strlen(text) : 0; end > 0 && text[end - 1] == '\n';)
        text[--end] = '\0';
    return text && *text ? text : NULL;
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
    return last_words_at(a, address + 4);
}

// GLib does so too, for g_assert and its like. False if the abort did not come from there.
static bool describe_glib_assertion(struct analysis *a, const struct stack_frame *abort_frame)
{
    const struct stack_frame *frame = abort_frame ? abort_frame->caller : NULL;
    struct symbol symbol;
    uint64_t address;
    if (!frame || !frame->place ||
        !analysis_pass_through(a, (const char *const[]){"g_assertion_message", NULL}) ||
        !module_symbol_named(frame->place->module, "__glib_assert_msg", &symbol) ||
        !space_read_word(a->space, symbol.address, &address))
        return false;
    const char *words = address ? last_words_at(a, address) : NULL;
    if (words)
        CONCLUDE(a, CRASH_ASSERTION, "glib-assertion-failed", "{text}", words);
    return words != NULL;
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

const struct message *cause_failed_assertion(struct arena *arena, const char *place,
                                             const char *condition)
{
    return MESSAGE(arena, "assertion-failed",
                   "{?{place:text}: }Assertion `{condition:text}' failed.", place, condition);
}

const struct message *cause_of_last_words(struct arena *arena, const char *words)
{
    static const char before[] = ": Assertion `", after[] = "' failed.";
    const char *at = strstr(words, before), *condition = at ? at + strlen(before) : NULL;
    if (!at || !text_ends_with(condition, after))
        return MESSAGE(arena, "glibc-abort", "{words:glibc}", words);
    return cause_failed_assertion(
        arena, arena_strndup(arena, words, (size_t)(at - words)),
        arena_strndup(arena, condition, strlen(condition) - strlen(after)));
}

const struct source_call *cause_terminate_caller(const struct analysis *a,
                                                 const struct stack_frame **frame)
{
    bool is_past = false;
    *frame = analysis_fault_frame(a);
    for (int depth = 0; *frame && (*frame)->place && depth < ABORT_FRAMES;
         depth++, *frame = (*frame)->caller)
        vector_for_each (call, &(*frame)->place->calls) {
            if (is_past && !text_equal(call->function, "std::__terminate"))
                return call;
            is_past |= text_equal(call->function, "std::terminate");
        }
    return NULL;
}

bool cause_is_thread_check(const char *function)
{
    return text_starts_with(function, "std::") && (text_ends_with(function, "::thread::~thread") ||
                                                   text_ends_with(function, "::thread::operator="));
}

void cause_describe_joinable_thread(struct analysis *a, bool is_destructor, bool is_unsure)
{
    const struct message *finding = message_uncertain_if(
        a->arena,
        MESSAGE(a->arena, "joinable-thread-destroyed",
                "{?{unsure:flag}it may be that }a std::thread was destroyed{?{or_assigned:flag} or "
                "assigned to} while it was still joinable, which calls std::terminate",
                is_unsure, !is_destructor),
        is_unsure);
    if (is_unsure)
        analysis_add_detail(a, finding);
    else
        analysis_conclude(a, CRASH_ABORT, finding);
    analysis_advise(a, NO_MODULE, PHRASE("thread-needs-join", "a thread must not be left joinable"),
                    PHRASE("join-thread", "call join() or detach() on every path, an exception's "
                                          "too; or use std::jthread"));
}

// Where that check was inlined, an optimiser may have merged its call with others.
static void describe_terminate(struct analysis *a)
{
    const struct stack_frame *frame;
    if (cause_terminate_caller(a, &frame) && cause_is_thread_check(stack_frame_function(frame))) {
        cause_describe_joinable_thread(a, text_contains(stack_frame_function(frame), "~"), false);
        return; // whatever exception is being handled
    }
    const struct message *exception = cause_current_exception(a);
    analysis_conclude(a, exception ? CRASH_UNCAUGHT_EXCEPTION : CRASH_ABORT,
                      exception ?: PHRASE("terminate-called", "std::terminate was called"));
}

#define CAME_THROUGH(a, ...) analysis_pass_through(a, (const char *const[]){__VA_ARGS__, NULL})

void cause_describe_abort(struct analysis *a, struct report_crash *crash)
{
    const char *words = crash->abort_message = glibc_message(a);
    bool is_assertion =
        CAME_THROUGH(a, "__assert_fail", "std::__glibcxx_assert_fail", LIBRARY_ASSERTIONS);
    // A translated assertion has none of the known words, but its condition may have some.
    if (words)
        analysis_conclude(a,
                          is_assertion && !text_contains(words, "Assertion `")
                              ? CRASH_ASSERTION
                              : cause_kind_of_message(words),
                          cause_of_last_words(a->arena, words));
    else if (describe_glib_assertion(a, find_abort(analysis_fault_frame(a))))
        return;
    else if (is_assertion)
        CONCLUDE(a, CRASH_ASSERTION, "unknown-assertion-failed", "an assertion failed");
    else if (CAME_THROUGH(a, "__stack_chk_fail"))
        CONCLUDE(a, CRASH_STACK_SMASH, "stack-canary-overwritten",
                 "the stack protector found its canary overwritten");
    else if (CAME_THROUGH(a, "__cxa_pure_virtual"))
        CONCLUDE(a, CRASH_ABORT, "pure-virtual-call", "it called a pure virtual function");
    else if (CAME_THROUGH(a, "std::terminate", "__cxxabiv1::__terminate", "std::__terminate",
                          "__cxa_throw", "__gxx_personality_v0"))
        describe_terminate(a);
    else if (CAME_THROUGH(
                 a, "rust_panic", "std::panicking::rust_panic", "std::panicking::panic_with_hook",
                 "core::panicking::", "rust_begin_unwind", "runtime.fatalpanic", "runtime.gopanic"))
        CONCLUDE(a, CRASH_PANIC, "panic-message-unread",
                 "it panicked; the message went to its standard error");
    else if (CAME_THROUGH(a, "runtime.fatalthrow"))
        CONCLUDE(a, CRASH_ABORT, "go-fatal-error",
                 "Go's runtime met a fatal error{?: {error:text}}", NULL);
    else if (find_abort(analysis_fault_frame(a)))
        CONCLUDE(a, CRASH_ABORT, "abort-called", "it called abort()");
    else if (a->fault.has_sender)
        CONCLUDE(a, CRASH_ABORT, "signal-raised", "it sent {signal:word} to itself", crash->signal);
    else
        CONCLUDE(a, CRASH_ABORT, "signal-received", "it got {signal:word}", crash->signal);
}
