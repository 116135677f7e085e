#include "tool/control/supervise/hangs.h"

#include "engine/base/text.h"
#include "tool/control/supervise/findings.h"
#include "tool/support/clock.h"
#include "tool/support/must.h"
#include "tool/support/shell_status.h"

enum { NOTED_PROCESSES = 8, NOTED_THREADS = 4, NOTED_CALLS = 4, STATUS_OF_TIMEOUT = 124 };
static const double shortest_wait = 0.5;      // seconds; no time-out is shorter
static const double share_for_helpers = 0.02; // of the run's time

void hangs_begin_watch(struct tracing *session)
{
    tree_for_each_process (process, &session->tree)
        process_for_each_task (task, process)
            task->activity.first = live_usage_read(task->tid);
}

void hangs_end_watch(struct tracing *session)
{
    tree_for_each_process (process, &session->tree)
        process_for_each_task (task, process)
            task->activity.last = live_usage_read(task->tid);
}

bool hangs_only_for_child(const struct tracing *session, const struct process *process)
{
    struct live_registers registers;
    if (process->task_count > 1 ||
        !live_registers_read(LIST_FIRST(&process->tasks)->tid, &registers) ||
        (live_call(&registers) != CALL_WAIT && live_call(&registers) != CALL_WAITID))
        return false;
    tree_for_each_process (other, &session->tree)
        if (tree_parent(&session->tree, other->pid) == process)
            return true;
    return false;
}

// "parse (parse.c:7), called by main (main.c:3)". NULL if it has no frame to speak of.
static const struct message *calls_of(struct tracing *session, const struct report_process *process,
                                      const struct report_thread *thread)
{
    const struct report_frame *own = report_first_own_frame(process, thread, 0);
    const struct message *places[NOTED_CALLS], *calls = NULL;
    size_t count = 0;
    for (const struct report_frame *frame = own;
         frame && frame < thread->frames.items + thread->frames.count && count < NOTED_CALLS;
         frame++) {
        struct report_frame shown = *frame;
        shown.function =
            frame->function ? report_frame_label(session->arena, frame, LABEL_SHORT) : NULL;
        shown.file = frame->file ? path_base_name(frame->file) : NULL;
        if (shown.function && (frame == own || !report_frame_is_library(process, frame)))
            places[count++] = findings_place(session, &shown);
    }
    while (count-- > 0)
        calls = MESSAGE(session->arena, "call-and-callers",
                        "{call:message}{?, called by {caller:message}}", places[count], calls);
    return calls;
}

static void note(struct tracing *session, const struct message *words)
{
    must_push(&session->scratch, &session->termination.notes, advice_of(words, NULL));
}

// Returns whether it told of it. Of threads that are in one place, one is enough.
static bool note_thread(struct tracing *session, const struct report_process *process,
                        const struct report_thread *thread, bool is_goroutine, struct map *told)
{
    const struct message *calls = calls_of(session, process, thread);
    uint64_t key = message_hash(thread->wait_kind, calls);
    if (map_get(told, key) || told->count == NOTED_THREADS || (!calls && told->count))
        return false;
    must(map_put(&session->scratch, told, key, session));
    note(session, MESSAGE(session->arena, "thread-at-sigterm",
                          "{kind:word} {thread:number} was {state:word=stopped}{? for "
                          "{what:message}}{?, in {calls:message}}",
                          is_goroutine ? "goroutine" : "thread", thread->id,
                          thread->waits_for                  ? "waiting"
                          : thread->state == THREAD_RUNNING  ? "running"
                          : thread->state == THREAD_SLEEPING ? "sleeping"
                                                             : "blocked",
                          thread->waits_for, calls));
    return true;
}

static void note_process(struct tracing *session, struct task *task,
                         const struct report_process *report, bool has_ended)
{
    struct process *process = task->process;
    struct termination *termination = &session->termination;
    double start = monotonic_seconds();
    if (process->reported || process->is_noted || termination->count == NOTED_PROCESSES)
        return;
    process->is_noted = true;
    findings_stop_threads(process, has_ended ? task : NULL);
    if (hangs_only_for_child(session, process))
        return;
    termination->count++;
    bool may_go_unshown =
        has_ended && process->pid != session->command.pid && !termination->is_from_outside;
    if (!report)
        report =
            may_go_unshown ? findings_at_a_glance(session, task) : findings_as_is(session, task, 0);
    note(session, MESSAGE(session->arena, "terminated",
                          "{process:message} had run for {seconds:real} s when SIGTERM ended "
                          "{whom:message=it}",
                          findings_name(session, process->pid),
                          (double)(int64_t)((start - process->start_time) * 10 + 0.5) / 10,
                          has_ended ? NULL : PHRASE("the-command", "the command")));
    if (report->crash->kind == CRASH_DEADLOCK)
        note(session, MESSAGE(session->arena, "was-deadlocked",
                              "it was deadlocked: {deadlock:message}", report->crash->summary));
    struct map told = {0};
    vector_for_each (goroutine, &report->goroutines)
        note_thread(session, report, goroutine, true, &told);
    for (int runs = 1; runs >= 0; runs--)
        vector_for_each (thread, &report->threads)
            if ((thread->state == THREAD_RUNNING) == runs)
                note_thread(session, report, thread, false, &told);
    termination->seconds_spent += monotonic_seconds() - start;
}

// Healthy commands end their helpers with SIGTERM too, and must not be slowed for it.
void hangs_note_termination(struct tracing *session, struct task *task,
                            const struct report_process *report)
{
    double now = monotonic_seconds();
    bool is_command = task->process->pid == session->command.pid;
    bool can_afford =
        is_command || session->termination.is_from_outside || report ||
        session->termination.seconds_spent < (now - session->start_time) * share_for_helpers;
    if (session->options->mode != SUPERVISE_FOREGROUND || !can_afford ||
        now - task->process->start_time < shortest_wait)
        return;
    note_process(session, task, report, true);
    if (is_command)
        tree_for_each_process (process, &session->tree)
            if (!process->ending)
                note_process(session,
                             tree_find(&session->tree, process->pid) ?: LIST_FIRST(&process->tasks),
                             NULL, false);
}

void hangs_conclude(struct tracing *session)
{
    int status = shell_status(session->result->wait_status);
    if (status == SHELL_SIGNAL_BASE + SIGTERM || status == STATUS_OF_TIMEOUT ||
        (status != 0 && session->termination.is_from_outside))
        vector_for_each (advice, &session->termination.notes)
            must_push(session->arena, &session->result->advice, *advice);
}
