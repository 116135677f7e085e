// Go's runtime, and a Rust program's own hook, exit with the panic still on the stack. Rust's
// runtime exits with 101 once a panic has unwound out of main. GCC and Go's compiler exit
// with an internal error still on the stack.
#include "tool/control/supervise/verdict.h"

#include "engine/base/text.h"
#include "tool/control/supervise/backtrace.h"
#include "tool/control/supervise/findings.h"
#include "tool/support/must.h"

enum { GO_STATUS = 2, GCC_STATUS = 4, RUST_STATUS = 101, FRAMES_TO_EXIT = 32, SEARCHED_FRAMES = 8 };
enum { FRAMES_AFTER_MAIN = 6, ERROR_DEPTH = 4096 };

enum fatal_exit { ENDING_OF_RUST, ENDING_OF_GO, ENDING_OF_GCC };

#define GO_COMPILER_GIVES_UP "cmd/compile/internal/base.FatalfAt"

static bool is_panic_frame(struct backtrace *trace, const struct frame *frame,
                           enum fatal_exit ending)
{
    static const char *const go_endings[] = {"runtime.fatalpanic", "runtime.fatalthrow",
                                             GO_COMPILER_GIVES_UP, NULL};
    static const char *const gcc_endings[] = {"_Z14internal_errorPKcz",
                                              "_Z18gfc_internal_errorPKcz", NULL};
    if (ending == ENDING_OF_GO)
        return text_starts_with_any(backtrace_go_function(trace, frame), go_endings);
    return ending == ENDING_OF_RUST
               ? text_contains(backtrace_symbol(trace, frame), "panic_with_hook")
               : text_is_one_of(backtrace_symbol(trace, frame), gcc_endings);
}

// Where the stack shows a compiler that has given up, the crash is in what called for that.
static struct report_process *name_internal_error(struct tracing *session,
                                                  struct report_process *report)
{
    static const char *const reporters[] = {"internal_error",
                                            "gfc_internal_error",
                                            "fancy_abort",
                                            GO_COMPILER_GIVES_UP,
                                            "cmd/compile/internal/base.Fatalf",
                                            "cmd/compile/internal/base.Assert",
                                            NULL};
    const struct report_thread *thread = report->threads.items;
    size_t culprit = 0;
    for (size_t i = 0; thread && i + 1 < min_u64(thread->frames.count, FRAMES_TO_EXIT); i++) {
        const char *function = thread->frames.items[i].function;
        if (text_starts_with_any(function, reporters) ||
            (culprit &&
             (text_ends_with(function, ".Fatalf") || text_equal(function, "runtime.gopanic"))))
            culprit = i + 1;
    }
    if (!culprit)
        return report;
    *report->crash =
        *(struct report_crash *)must(report_crash_new(session->arena, CRASH_INTERNAL_ERROR));
    report->crash->frame = (int)culprit;
    report->crash->summary =
        MESSAGE(session->arena, "compiler-gave-up", "it gave up{? in {place:message}}",
                findings_place(session, &thread->frames.items[culprit]));
    report_sign(session->arena, report);
    return report;
}

struct exit_path {
    struct task *task; // that called exit, or NULL
    bool is_in_panic;
    size_t depth;
};

static struct exit_path find_exit(struct task *task, enum fatal_exit ending)
{
    findings_stop_threads(task->process, task);
    process_for_each_task (each, task->process) {
        struct live_registers registers;
        if (!live_registers_read(each->tid, &registers) || live_call(&registers) != CALL_EXIT_GROUP)
            continue;
        struct exit_path path = {.task = each};
        struct backtrace trace;
        backtrace_open(&trace, &registers, FRAMES_TO_EXIT);
        for (const struct frame *frame; !path.is_in_panic && (frame = backtrace_next(&trace));
             path.depth++)
            path.is_in_panic = is_panic_frame(&trace, frame, ending);
        backtrace_close(&trace);
        return path;
    }
    return (struct exit_path){0};
}

static bool has_frame_ending(const struct report_process *report, const char *ending)
{
    const struct report_thread *thread = report->threads.items;
    for (size_t i = 0; thread && i < min_u64(thread->frames.count, SEARCHED_FRAMES); i++)
        if (text_ends_with(thread->frames.items[i].function, ending))
            return true;
    return false;
}

// By the words that the standard library and Tokio have for another thread's or task's panic.
static bool names_a_panic(const struct panic *panic)
{
    static const char *const words[] = {"Any { .. }", "PoisonError {", "a scoped thread panicked",
                                        "JoinError::Panic("};
    for (size_t i = 0; i < COUNT(words); i++)
        if (text_contains(panic->message, words[i]))
            return true;
    return false;
}

static bool is_resumed(const struct report_process *report)
{
    return has_frame_ending(report, "rust_panic_without_hook") ||
           has_frame_ending(report, "::resume_unwind");
}

// unwrap has the error, which is the earlier panic's payload, on its stack. resume_unwind throws it
// again.
static bool carries_payload(const struct panic *panic, const struct panic *earlier)
{
    const struct fault_record *record = panic->record;
    return earlier->payload[0] &&
           (memcmp(panic->payload, earlier->payload, sizeof panic->payload) == 0
                ? text_equal(panic->message ?: "", earlier->message ?: "")
                : memmem(record->stack, min_u64(record->stack_size, ERROR_DEPTH), earlier->payload,
                         sizeof earlier->payload) != NULL);
}

// The earlier panic that this one passes on, or NULL. Without its payload, it is the latest.
static const struct panic *find_origin(const struct panic_watch *watch, const struct panic *panic,
                                       bool *is_guess)
{
    for (const struct panic *earlier = panic; earlier-- > watch->kept;)
        if (carries_payload(panic, earlier))
            return earlier;
    if (!names_a_panic(panic) || panic == watch->kept)
        return NULL;
    *is_guess |= panic - 1 > watch->kept || watch->count > watch->kept_count;
    return panic - 1;
}

static struct report_process *report_origin(struct tracing *session, struct task *task,
                                            const struct panic *last)
{
    struct report_process *end = findings_at_panic(session, task, last), *report = end;
    bool is_guess = false;
    for (const struct panic *panic = last;
         (names_a_panic(panic) || is_resumed(report)) &&
         (panic = find_origin(&task->process->panics, panic, &is_guess));)
        report = findings_at_panic(session, task, panic);
    if (report == end)
        return end;
    const struct message *passed = MESSAGE(
        session->arena, "panic-passed-on",
        "it was {?{guess:flag}probably }passed on{? in {place:message}}, which ended the process",
        is_guess, findings_place(session, report_own_frame(end)));
    findings_add_detail(session, report, message_uncertain_if(session->arena, passed, is_guess));
    if (is_guess)
        findings_add_detail(
            session, report,
            PHRASE("earlier-panics",
                   "several panics came before that, and this one is only the latest"));
    return report;
}

static bool is_unwatched(const struct process *process)
{
    return process->panics.is_unwatched ||
           (process->panics.sites && observers_have_withdrawn(process));
}

static void advise_on_survived_panics(struct tracing *session, struct task *task, int exit_status)
{
    const struct panic_watch *watch = &task->process->panics;
    const struct message *name = findings_name(session, task->process->pid);
    for (size_t i = watch->kept_count; i-- > 0 && findings_want_advice_on_failure(session);) {
        const struct report_process *report = findings_at_panic(session, task, &watch->kept[i]);
        findings_advise_on_failure(
            session,
            MESSAGE(session->arena, "caught-panic",
                    "{process:message} caught a panic{? in {place:message}}, carried on, and "
                    "exited with status {status:number}",
                    name, findings_place(session, report_own_frame(report)), exit_status),
            PHRASE("look-at-panic", "look there if its own output does not explain the failure"));
    }
    if (exit_status == RUST_STATUS && is_unwatched(task->process))
        findings_advise_on_failure(
            session,
            MESSAGE(session->arena, "panic-not-watched",
                    "{process:message} exited with status {status:number}, as after a panic, but "
                    "unwinding cannot be watched in this program",
                    name, exit_status),
            PHRASE("build-with-panic-abort", "build it with -C panic=abort to get the stack"));
}

struct report_process *verdict_on_panics(struct tracing *session, struct task *task,
                                         int exit_status)
{
    const struct panic_watch *watch = &task->process->panics;
    bool is_rust = watch->is_rust || watch->sites;
    bool is_go = exit_status == GO_STATUS && task->process->task_count > 1;
    if (!is_rust && !is_go && exit_status != GCC_STATUS)
        return NULL;
    struct exit_path path = find_exit(task, is_rust ? ENDING_OF_RUST
                                            : is_go ? ENDING_OF_GO
                                                    : ENDING_OF_GCC);
    const struct panic *last = NULL; // of the main thread
    for (size_t i = 0; i < watch->kept_count; i++)
        last = watch->kept[i].record->thread.id == task->process->pid ? &watch->kept[i] : last;
    if (exit_status == RUST_STATUS && last && last->fate == PANIC_ENDED_MAIN &&
        path.depth <= FRAMES_AFTER_MAIN)
        return findings_have_room(session) ? report_origin(session, task, last) : NULL;
    if (path.is_in_panic)
        return findings_have_room(session)
                   ? name_internal_error(session, findings_at_panic(session, path.task, NULL))
                   : NULL;
    if (watch->kept_count || is_unwatched(task->process))
        advise_on_survived_panics(session, task, exit_status);
    return NULL;
}
