#include "tool/control/supervise/verdict_panic.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/control/supervise/backtrace.h"
#include "tool/control/supervise/findings.h"

enum { GO_STATUS = 2, RUST_STATUS = 101, FRAMES_TO_EXIT = 32, SEARCHED_FRAMES = 8 };

static bool is_panic_frame(struct backtrace *trace, const struct frame *frame, bool is_rust)
{
    static const char *const go_endings[] = {"runtime.fatalpanic", "runtime.fatalthrow", NULL};
    return is_rust ? text_contains(backtrace_symbol(trace, frame), "panic_with_hook")
                   : text_starts_with_any(backtrace_go_function(trace, frame), go_endings);
}

// The thread that called exit, if it did so from inside a panic.
static struct task *exits_in_panic(struct task *task, int exit_status)
{
    struct process *process = task->process;
    bool is_rust = process->panics.is_rust || process->panics.breakpoints.sites;
    if (!is_rust && (exit_status != GO_STATUS || process->task_count == 1))
        return NULL;
    findings_stop_threads(process, task);
    process_for_each_task (each, process) {
        struct live_registers registers;
        if (!live_registers_read(each->tid, &registers) || live_call(&registers) != CALL_EXIT_GROUP)
            continue;
        struct backtrace trace;
        backtrace_open(&trace, &registers, FRAMES_TO_EXIT);
        const struct frame *frame;
        while ((frame = backtrace_next(&trace)) && !is_panic_frame(&trace, frame, is_rust))
            ;
        backtrace_close(&trace);
        if (frame)
            return each;
    }
    return NULL;
}

static bool has_frame_ending(const struct report_process *report, const char *ending)
{
    const struct report_thread *thread = report->threads.items;
    for (size_t i = 0; thread && i < min_u64(thread->frames.count, SEARCHED_FRAMES); i++)
        if (text_ends_with(thread->frames.items[i].function, ending))
            return true;
    return false;
}

// Whether a panic only passes on the one before it: with the words that the standard library and
// Tokio have for a thread's or a task's panic, or by resume_unwind.
static bool passes_on(const struct report_process *report, const struct panic *panic,
                      const struct panic *before)
{
    static const char *const words[] = {"Any { .. }", "PoisonError {", "a scoped thread panicked",
                                        "JoinError::Panic("};
    for (size_t i = 0; i < COUNT(words); i++)
        if (text_contains(panic->message, words[i]))
            return true;
    return (panic->message == before->message || text_equal(panic->message, before->message)) &&
           (has_frame_ending(report, "rust_panic_without_hook") ||
            has_frame_ending(report, "::resume_unwind"));
}

static struct report_process *report_origin(struct session *session, struct task *task,
                                            const struct panic *last)
{
    const struct panic_watch *watch = &task->process->panics;
    struct report_process *end = findings_at_panic(session, task, last), *report = end;
    const struct panic *origin = last;
    while (origin > watch->kept && passes_on(report, origin, origin - 1))
        report = findings_at_panic(session, task, --origin);
    if (report == end)
        return end;
    findings_add_detail(session, report, "it was passed on%s, which ended the process",
                        findings_place(session, report_own_frame(end)));
    size_t earlier = watch->count - watch->kept_count + (size_t)(origin - watch->kept);
    if (earlier)
        findings_add_detail(
            session, report,
            "%'zu other panic%s came earlier; this one is taken as it is the latest", earlier,
            plural(earlier));
    return report;
}

static void doubt_survived_panics(struct session *session, struct task *task, int exit_status)
{
    const struct panic_watch *watch = &task->process->panics;
    const char *name = findings_name(session, task->process->pid);
    for (size_t i = watch->kept_count; i-- > 0 && findings_want_doubt(session);) {
        const struct report_process *report = findings_at_panic(session, task, &watch->kept[i]);
        findings_doubt(session, "caught-panic",
                       arena_printf(session->arena,
                                    "%s caught a panic%s, carried on, and exited with status %d",
                                    name, findings_place(session, report_own_frame(report)),
                                    exit_status),
                       "look there if its own output does not explain the failure");
    }
    if (exit_status == RUST_STATUS && watch->is_unwatched)
        findings_doubt(session, "panic-not-watched",
                       arena_printf(session->arena,
                                    "%s exited with status %d, as after a panic, but unwinding "
                                    "cannot be watched in this program",
                                    name, exit_status),
                       "build it with -C panic=abort to get the stack");
}

struct report_process *verdict_on_panics(struct session *session, struct task *task,
                                         int exit_status)
{
    const struct panic_watch *watch = &task->process->panics;
    for (size_t i = 0; i < watch->kept_count && exit_status == RUST_STATUS; i++) {
        if (watch->kept[i].fate == PANIC_ENDED_MAIN) {
            findings_stop_threads(task->process, task);
            return findings_have_room(session) ? report_origin(session, task, &watch->kept[i])
                                               : NULL;
        }
    }
    struct task *exiting = exits_in_panic(task, exit_status);
    if (exiting)
        return findings_have_room(session) ? findings_at_panic(session, exiting, NULL) : NULL;
    if (watch->kept_count || watch->is_unwatched)
        doubt_survived_panics(session, task, exit_status);
    return NULL;
}
