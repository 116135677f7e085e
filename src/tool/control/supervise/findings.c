#include "tool/control/supervise/findings.h"

#include "engine/base/writer.h"
#include "tool/control/supervise/observers.h"
#include "tool/explain/bare_crash.h"
#include "tool/support/clock.h"
#include "tool/support/must.h"
#include "tool/target/bundle/small_core.h"
#include "tool/target/dump/live.h"
#include "tool/target/dump/live_proc.h"

enum { REPORT_LIMIT = 100, FAILURE_ADVICE_LIMIT = 3 };
static const double stop_timeout = 1; // seconds

void findings_stop_threads(struct process *process, const struct task *current)
{
    process_interrupt(process, current);
    double deadline = monotonic_seconds() + stop_timeout;
    process_for_each_task (task, process)
        if (task != current)
            task_await_stop(task, deadline);
}

// A handler may have written over the stack. Stacks that adjoin, as fibers' do, are left as they
// are.
static void put_stack_back(struct arena *arena, struct live_process *live,
                           const struct fault_record *record)
{
    uint64_t end = record->stack_address + record->stack_size;
    const struct mapping *mapping = snapshot_mapping_at(&live->snapshot, record->stack_address);
    if (mapping)
        end = min_u64(end, mapping->end);
    vector_for_each (thread, &live->snapshot.threads) {
        uint64_t sp = thread->registers.value[live->snapshot.arch->sp];
        if (sp > record->stack_address + STACK_RED_ZONE && thread->id != record->thread.id)
            end = min_u64(end, sp - STACK_RED_ZONE);
    }
    live_keep(arena, live, record->stack_address,
              (struct bytes){record->stack, end - record->stack_address});
}

// Puts back what was saved at the fault. Whatever else is read is marked as it may have changed.
static void restore(struct arena *arena, struct live_process *live,
                    const struct fault_record *record, bool with_data)
{
    if (record->image) {
        live_image_restore(arena, record->image, with_data, live);
    } else {
        live_read_mappings(arena, live);
        must_push(arena, &live->snapshot.threads, record->thread);
        live_add_threads(arena, live, record->thread.id);
    }
    put_stack_back(arena, live, record);
    live_seal(live);
    if (record->has_run_on)
        live_mark_stale(live);
    if (record->has_run_on && !record->image)
        must_push(
            arena, &live->snapshot.incomplete,
            PHRASE("memory-read-later",
                   "the process ran on after this moment: all but this thread's stack was read "
                   "later, the other threads too"));
    else if (!with_data)
        must_push(arena, &live->snapshot.incomplete,
                  PHRASE("heap-read-later",
                         "the process ran on after this moment: its heap was read later"));
}

bool findings_are_passing(const struct tracing *session)
{
    return session->crash_count > REPORT_LIMIT && session->options->examines_all;
}

static struct arena *report_arena(struct tracing *session)
{
    return findings_are_passing(session) ? &session->passing : session->arena;
}

static struct bare_crash bare_crash_of(struct tracing *session, struct fault fault)
{
    struct bare_crash bare = {.fault = fault};
    if (!fault.signal)
        bare.summary =
            MESSAGE(session->arena, "not-ended-in-time", "it had not ended after {seconds:real} s",
                    session->options->settings.timeout);
    return bare;
}

struct report_process *findings_unseen(struct tracing *session, int pid, struct fault fault,
                                       const struct message *why)
{
    word_list words = proc_words(report_arena(session), pid, "cmdline");
    struct bare_crash bare = bare_crash_of(session, fault);
    bare.pid = pid;
    bare.name = proc_name(report_arena(session), pid);
    bare.command =
        (const char *const *)(words.count || pid != session->command.pid ? words.items
                                                                         : session->options->argv);
    bare.gap = why;
    return bare_crash_report(report_arena(session), &bare);
}

static bool open_moment(struct tracing *session, struct arena *arena, const struct task *task,
                        const struct moment *moment, struct live_process *live)
{
    breakpoints_lift_all(task->process->breakpoints); // which would be taken for its code
    if (!live_open(arena, live, task->process->pid, task->tid))
        return false;
    if (moment->record) {
        restore(arena, live, moment->record, !moment->without_data);
    } else {
        live_read_mappings(arena, live);
        live_add_threads(arena, live, task->tid);
    }
    live->overdue = moment->is_panic ? NULL : bare_crash_of(session, moment->fault).summary;
    process_for_each_task (each, task->process)
        if (each->activity.last.time > 0)
            must(map_put(arena, &live->activities, (uint64_t)each->tid, &each->activity));
    live->snapshot.fault = moment->fault;
    live->snapshot.is_first_fault = moment->record != NULL;
    live->snapshot.is_panicking = moment->is_panic;
    live->snapshot.panic_message = moment->panic_message;
    live->snapshot.throws = throws_of(arena, &session->throws, task->process);
    return true;
}

static struct report_process *examine_with(struct tracing *session, const struct task *task,
                                           struct moment moment,
                                           const struct examine_options *options)
{
    SCRATCH_ARENA(scratch);
    struct live_process live;
    int pid = task->process->pid;
    if (!open_moment(session, &scratch, task, &moment, &live)) {
        struct report_process *process = findings_unseen(
            session, pid, moment.fault,
            PHRASE("memory-unreadable", "its memory cannot be read, so there is no stack"));
        if (!proc_has_exited(task->tid))
            must_push(
                report_arena(session), &process->advice,
                advice_of(PHRASE("undumpable",
                                 "it has made itself undumpable, or its file is not readable"),
                          PHRASE("examine-as-root", "run inquest as root to see inside it")));
        return process;
    }
    struct error err;
    struct report_process *process = examine(report_arena(session), &live.snapshot, options, &err);
    live_close(&live);
    if (!process)
        return findings_unseen(session, pid, moment.fault, err.cause);
    if (!process->crash) {
        struct bare_crash bare = bare_crash_of(session, moment.fault);
        bare_crash_add(report_arena(session), process, &bare);
    }
    session->examined[session->examined_count++ % COUNT(session->examined)] =
        (struct examined){.report = process, .tid = task->tid, .moment = moment};
    return process;
}

static struct report_process *examine_task(struct tracing *session, const struct task *task,
                                           struct moment moment)
{
    return examine_with(session, task, moment, &session->options->settings.examine);
}

struct report_process *findings_at_fault(struct tracing *session, const struct task *task,
                                         const struct fault_record *record)
{
    struct moment moment = {.record = record, .fault = record->fault};
    struct report_process *process = examine_task(session, task, moment);
    if (!process->crash->heap_damage.count || !record->image || live_image_is_whole(record->image))
        return process;
    // A heap that is part old and part new may look damaged where it is not.
    moment.without_data = true;
    return examine_task(session, task, moment);
}

struct report_process *findings_as_is(struct tracing *session, const struct task *task, int signal)
{
    return examine_task(session, task, (struct moment){.fault.signal = signal});
}

struct report_process *findings_at_a_glance(struct tracing *session, const struct task *task)
{
    struct examine_options options = session->options->settings.examine;
    options.is_glance = true;
    options.full = false;
    options.print = (struct print_options){0};
    return examine_with(session, task, (struct moment){0}, &options);
}

struct report_process *findings_at_panic(struct tracing *session, const struct task *task,
                                         const struct panic *panic)
{
    return examine_task(session, task,
                        (struct moment){.record = panic ? panic->record : NULL,
                                        .is_panic = true,
                                        .panic_message = panic ? panic->message : NULL});
}

const struct message *findings_place(struct tracing *session, const struct report_frame *frame)
{
    if (!frame || !frame->function)
        return NULL;
    return MESSAGE(session->arena, "function-and-line", "{function:name}{? ({file}:{line})}",
                   frame->function, frame->file, frame->line);
}

bool findings_have_room(struct tracing *session)
{
    return ++session->crash_count <= REPORT_LIMIT || session->options->examines_all;
}

const struct core_pages *findings_small_core(struct tracing *session, struct arena *arena,
                                             const struct report_process *report)
{
    for (size_t i = 0; i < min_u64(session->examined_count, COUNT(session->examined)); i++) {
        const struct examined *examined = &session->examined[i];
        const struct task *task = tree_find(&session->tree, examined->tid);
        SCRATCH_ARENA(scratch);
        struct live_process live;
        if (examined->report != report || !task ||
            !open_moment(session, &scratch, task, &examined->moment, &live))
            continue;
        const struct core_pages *core = small_core_take(arena, &live.snapshot, task->tid, examine,
                                                        &session->options->settings.examine);
        live_close(&live);
        return core;
    }
    return NULL;
}

static void free_passing_reports(struct tracing *session)
{
    tree_for_each_process (process, &session->tree)
        if (process->before_exec)
            return;
    arena_release(&session->passing);
}

void findings_add(struct tracing *session, struct report_process *process, enum relevance relevance)
{
    const struct supervise_hooks *hooks = &session->options->hooks;
    const struct process *parent = tree_parent(&session->tree, process->pid);
    if (parent)
        process->started_by = proc_name(report_arena(session), parent->pid);
    session->command_judged |= process->pid == session->command.pid;
    session->latest_relevance = relevance;
    OBSERVERS_TELL(session, at_report, process);
    session->examined_count = 0;
    if (findings_are_passing(session)) {
        free_passing_reports(session);
        return;
    }
    must_push(&session->scratch, &session->findings,
              (struct held_report){.process = process, .relevance = relevance});
    if (hooks->after_crash)
        hooks->after_crash(hooks->context, process->pid, process);
    struct supervise_delegate *delegate = session->options->delegate;
    if (delegate && delegate->after_finding)
        delegate->after_finding(delegate, process);
}

void findings_add_detail(struct tracing *session, struct report_process *process,
                         const struct message *detail)
{
    must_push(report_arena(session), &process->crash->details, detail);
}

void advice_add(struct arena *arena, advice_list *list, struct report_advice advice)
{
    vector_for_each (said, list)
        if (message_equal(said->problem, advice.problem))
            return;
    must_push(arena, list, advice);
}

void findings_advise(struct tracing *session, const struct message *problem,
                     const struct message *remedy)
{
    advice_add(session->arena, &session->result->advice, advice_of(problem, remedy));
}

bool findings_want_advice_on_failure(const struct tracing *session)
{
    return session->advice_on_failure.count < FAILURE_ADVICE_LIMIT && !session->crash_count;
}

void findings_advise_on_failure(struct tracing *session, const struct message *problem,
                                const struct message *remedy)
{
    if (findings_want_advice_on_failure(session))
        must_push(&session->scratch, &session->advice_on_failure, advice_of(problem, remedy));
}

const struct message *findings_name(struct tracing *session, int pid)
{
    SCRATCH_ARENA(scratch);
    return MESSAGE(session->arena, "process-and-pid", "{name:text=a process} (pid {pid:number})",
                   proc_name(&scratch, pid), pid);
}

struct report_advice advice_on_too_many_crashes(struct arena *arena, const struct message *which)
{
    return advice_of(MESSAGE(arena, "too-many-crashes", "{which:message} are shown", which),
                     PHRASE("fix-or-run-less", "fix these, or run a smaller part of the command"));
}

void findings_conclude(struct tracing *session)
{
    struct arena *arena = session->arena;
    struct supervise_result *result = session->result;
    bool failed = result->wait_status != 0 && !result->interrupted_by, unexplained = failed;
    vector_for_each (finding, &session->findings)
        unexplained &= finding->relevance != ALWAYS_SHOWN;
    vector_for_each (finding, &session->findings)
        if (finding->relevance == ALWAYS_SHOWN || unexplained ||
            (failed && finding->relevance == SHOWN_ON_FAILURE))
            must_push(arena, &result->processes, finding->process);
    vector_for_each (advice, &session->advice_on_failure)
        if (unexplained)
            advice_add(arena, &result->advice, *advice);
    if (failed && session->unreported_kills)
        findings_advise(session,
                        MESSAGE(arena, "too-many-kills",
                                "{count} more killed process{ is|es are} not shown",
                                session->unreported_kills),
                        PHRASE("run-less", "run a smaller part of the command"));
    if (session->crash_count > REPORT_LIMIT) {
        const struct message *which =
            MESSAGE(arena, "first-processes", "only the first {shown:count} of {count} processes",
                    REPORT_LIMIT, session->crash_count);
        advice_add(arena, &result->advice, advice_on_too_many_crashes(arena, which));
    }
}

struct report *supervise_report(struct arena *arena, const struct supervise_result *result,
                                struct report_process *first)
{
    struct report *report = must(arena_new(arena, struct report));
    report_init(arena, report, 0);
    report->os = result->os ? result->os : report->os;
    if (first)
        must_push(arena, &report->processes, first);
    vector_for_each (process, &result->processes)
        if (*process != first)
            must_push(arena, &report->processes, *process);
    vector_for_each (advice, &result->advice)
        must_push(arena, &report->advice, *advice);
    report->guard = result->guard;
    return report;
}
