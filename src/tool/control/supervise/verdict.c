#include "tool/control/supervise/verdict.h"

#include "tool/control/supervise/findings.h"
#include "tool/control/supervise/hangs.h"
#include "tool/support/clock.h"
#include "tool/support/shell_status.h"
#include "tool/target/dump/live.h"

#include <sys/wait.h>

enum { KILL_LIMIT = 32, QUICK_KILL_LIMIT = 8, DEADLOCK_SEARCH_LIMIT = 32 };
static const double shortest_hang = 0.25; // seconds; runners give a test more time than this

static bool is_crash_signal(int signal)
{
    return is_fault_signal(signal) || signal == SIGXCPU || signal == SIGXFSZ;
}

static int fatal_signal(int status)
{
    return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

static bool survives_faults(const struct process *process)
{
    size_t survived = process->survived_faults;
    process_for_each_task (task, process)
        survived += task->faults.survived;
    return survived > 0;
}

// Another thread's exit may catch this one in a handler that would have returned in a moment.
static bool open_fault_is_fatal(const struct task *task, const struct live_registers *registers,
                                int status)
{
    int signal = fatal_signal(status);
    enum call_kind call = live_call(registers);
    if (call == CALL_EXIT_GROUP || call == CALL_EXIT || task->faults.open[0]->has_no_handler ||
        (is_crash_signal(signal) && task->given_signal == signal))
        return true;
    const struct fault *fault = &task->faults.open[0]->fault;
    bool looks_mendable =
        survives_faults(task->process) || (fault->signal == SIGSEGV && fault->code == SEGV_ACCERR);
    int signs = live_was_waiting(registers) + (status != 0) + !looks_mendable;
    return signs >= 2;
}

static const struct fault_record *oldest_fatal_fault(struct process *process, int status)
{
    const struct fault_record *oldest = NULL;
    process_for_each_task (task, process) {
        struct live_registers registers;
        if (!task->faults.open_count || !live_registers_read(task->tid, &registers))
            continue;
        faults_settle(&task->faults, &registers);
        if (task->faults.open_count && open_fault_is_fatal(task, &registers, status) &&
            (!oldest || task->faults.open[0]->time < oldest->time))
            oldest = task->faults.open[0];
    }
    return oldest;
}

static const struct fault_record *latest_diverted_fault(const struct process *process)
{
    const struct fault_record *latest = NULL;
    process_for_each_task (task, process)
        if (task->faults.diverted && (!latest || task->faults.diverted->time > latest->time))
            latest = task->faults.diverted;
    return latest;
}

// A runtime that redirects a fault makes it look as if the faulting instruction had made a call.
static bool is_still_on_stack(const struct report_process *report,
                              const struct fault_record *record)
{
    vector_for_each (thread, &report->threads)
        for (size_t i = 1; i < thread->frames.count; i++)
            if (thread->frames.items[i].address == record->pc)
                return true;
    return false;
}

static bool handler_crashed(const struct tracing *session, const struct fault_record *record)
{
    const struct task *task = tree_find(&session->tree, record->thread.id);
    return task && task->faults.open_count > 1 && task->faults.open[0] == record &&
           task->faults.open[1]->fault.has_address;
}

static void add_caught(struct tracing *session, struct report_process *report,
                       const struct fault_record *record, const struct message *then)
{
    findings_add_detail(session, report,
                        MESSAGE(session->arena, "caught-signal",
                                "it caught the {signal:word}{then:message}",
                                signal_name(session->arena, record->fault.signal), then));
}

static void describe_ending(struct tracing *session, struct report_process *report,
                            const struct fault_record *record, int status)
{
    struct arena *arena = session->arena;
    if (handler_crashed(session, record))
        add_caught(session, report, record,
                   PHRASE("handler-crashed", ", and its handler crashed too"));
    else if (WIFEXITED(status))
        add_caught(session, report, record,
                   MESSAGE(arena, "handler-exited", " and exited with status {status:number}",
                           WEXITSTATUS(status)));
    else if (WTERMSIG(status) != record->fault.signal)
        add_caught(session, report, record,
                   MESSAGE(arena, "handler-died", " and then died of {signal:word}",
                           signal_name(arena, WTERMSIG(status))));
}

// A signal that the process sent itself may only be its way to end after an earlier fault.
static struct report_process *report_first_cause(struct tracing *session, struct task *task,
                                                 const struct fault_record *record, int status)
{
    const struct fault_record *earlier = latest_diverted_fault(task->process);
    if (!earlier || earlier->time > record->time || !record->fault.has_sender)
        earlier = NULL;
    bool raised_again = earlier && earlier->fault.signal == record->fault.signal &&
                        record->fault.code == SI_TKILL && earlier->fate == FAULT_ESCAPED;
    struct report_process *report = raised_again ? NULL : findings_at_fault(session, task, record);
    if (raised_again || (earlier && is_still_on_stack(report, earlier))) {
        record = earlier;
        report = findings_at_fault(session, task, record);
    }
    describe_ending(session, report, record, status);
    return report;
}

// A virtual machine turns faults in its own code into exceptions, which tell their own story.
static bool is_in_generated_code(const struct task *task, const struct fault_record *record)
{
    SCRATCH_ARENA(scratch);
    struct live_process live = {.tid = task->tid};
    live_read_mappings(&scratch, &live);
    const struct mapping *mapping = snapshot_mapping_at(&live.snapshot, record->pc);
    return mapping && !mapping->path && mapping->access & MAY_EXECUTE;
}

static void advise_on_survived_fault(struct tracing *session, struct task *task,
                                     const struct fault_record *record, int status)
{
    if (!findings_want_advice_on_failure(session) ||
        (record->fate == FAULT_REDIRECTED && is_in_generated_code(task, record)))
        return;
    struct arena *arena = session->arena;
    const struct report_process *report = findings_at_fault(session, task, record);
    const struct report_frame *frame =
        report->threads.count ? report->threads.items[0].frames.items : NULL;
    const struct message *problem = MESSAGE(
        arena, "handled-fault",
        "{process:message} handled a {signal:word}{? in {place:message}}, carried on, and exited "
        "with status {status:number}",
        findings_name(session, task->process->pid), signal_name(arena, record->fault.signal),
        findings_place(session, frame), WEXITSTATUS(status));
    findings_advise_on_failure(session, problem,
                               PHRASE("fault-may-be-meant",
                                      "some programs fault on purpose; look there only if its own "
                                      "output does not explain the failure"));
}

// The thread that a signal which we never saw, such as seccomp's SIGSYS, most likely struck.
static const struct task *struck_thread(const struct task *task, int signal)
{
    const struct task *running = NULL;
    process_for_each_task (each, task->process) {
        struct live_registers registers;
        if (each->given_signal == signal)
            return each;
        if (live_registers_read(each->tid, &registers) &&
            (!live_was_waiting(&registers) || (!running && each->tid == each->process->pid)))
            running = each;
    }
    return running ? running : task;
}

static bool killed_itself(const struct process *process)
{
    process_for_each_task (task, process) {
        struct live_registers registers;
        if (live_registers_read(task->tid, &registers) && live_call(&registers) == CALL_KILL)
            return true;
    }
    return false;
}

// The process as it is now, if it may be waiting for a lock; or NULL.
static struct report_process *look_for_deadlock(struct tracing *session, struct task *task)
{
    findings_stop_threads(task->process, task);
    process_for_each_task (each, task->process) {
        struct live_registers registers;
        if (live_registers_read(each->tid, &registers) && live_call(&registers) == CALL_FUTEX)
            return ++session->deadlock_searches > DEADLOCK_SEARCH_LIMIT
                       ? NULL
                       : findings_as_is(session, task, 0);
    }
    return NULL;
}

// A test that has hung is ended by its runner, or by its own alarm. Returns whether it had
// deadlocked.
static bool report_hang(struct tracing *session, struct task *task, int signal)
{
    struct report_process *report = look_for_deadlock(session, task);
    bool is_deadlock = report && report->crash->kind == CRASH_DEADLOCK;
    if (is_deadlock) {
        findings_add_detail(session, report,
                            MESSAGE(session->arena, "died-after-deadlock",
                                    "then it died of {signal:word}",
                                    signal_name(session->arena, signal)));
        findings_add(session, report, SHOWN_ON_FAILURE);
    } else if (signal == SIGTERM) {
        hangs_note_termination(session, task, report);
    }
    return is_deadlock;
}

// Who sent a SIGKILL cannot be known, and parents often kill their children on purpose.
static void report_kill(struct tracing *session, struct task *task)
{
    findings_stop_threads(task->process, task);
    bool for_memory = oom_watch_fired(&session->oom);
    bool by_itself = killed_itself(task->process);
    bool is_news = for_memory || by_itself || task->process->pid == session->command.pid;
    if (is_news && !findings_have_room(session))
        return;
    bool may_have_hung = monotonic_seconds() - task->process->start_time >= shortest_hang;
    if (!is_news && (may_have_hung ? ++session->kill_count > KILL_LIMIT
                                   : ++session->quick_kill_count > QUICK_KILL_LIMIT)) {
        session->unreported_kills += !report_hang(session, task, SIGKILL) && may_have_hung;
        return;
    }
    struct report_process *report = findings_as_is(session, struck_thread(task, SIGKILL), SIGKILL);
    if (by_itself || for_memory) {
        const struct message *cause =
            by_itself ? PHRASE("killed-itself",
                               "it was calling kill, so it most likely sent the signal itself")
                      : PHRASE("killed-for-memory", "the kernel has just killed a process for lack "
                                                    "of memory, most likely this one");
        findings_add_detail(session, report, message_uncertain_if(session->arena, cause, true));
    }
    vector_for_each (thread, &report->threads)
        may_have_hung |= thread->waits_for && !wait_may_be_idle(thread->wait_kind);
    findings_add(session, report,
                 is_news         ? ALWAYS_SHOWN
                 : may_have_hung ? SHOWN_ON_FAILURE
                                 : SHOWN_IF_UNEXPLAINED);
}

static void add_crash(struct tracing *session, struct process *process,
                      struct report_process *report)
{
    process->reported = true;
    findings_add(session, report, ALWAYS_SHOWN);
}

// A wrapper often kills itself with its child's signal, to pass the status on. abort() is no echo.
static bool echoes_child(const struct process *process, const struct fault *fault)
{
    return (process->child_signal == fault->signal || process->child_signal == ANY_SIGNAL) &&
           fault->has_sender && fault->sender_pid == process->pid &&
           (fault->signal != SIGABRT || fault->code == SI_USER);
}

bool verdict_before_end(struct tracing *session, struct task *task, int status)
{
    struct process *process = task->process;
    int signal = fatal_signal(status);
    if (process->reported || !(process->has_faulted || is_crash_signal(signal)))
        return false;
    findings_stop_threads(process, task);
    const struct fault_record *fatal = oldest_fatal_fault(process, status);
    const struct fault_record *diverted = latest_diverted_fault(process);
    if (!fatal && diverted && status == W_EXITCODE(SHELL_SIGNAL_BASE + diverted->fault.signal, 0))
        fatal = diverted;
    if (fatal && echoes_child(process, &fatal->fault))
        return false;
    if ((!fatal && !is_crash_signal(signal)) || !findings_have_room(session))
        return false;
    add_crash(session, process,
              fatal ? report_first_cause(session, task, fatal, status)
                    : findings_as_is(session, struck_thread(task, signal), signal));
    return true;
}

// Go turns a fault into a panic, and leaves the faulting frame on the stack.
static bool report_panic(struct tracing *session, struct task *task, int exit_status)
{
    struct report_process *report = verdict_on_panics(session, task, exit_status);
    if (!report)
        return false;
    const struct fault_record *diverted = latest_diverted_fault(task->process);
    if (diverted && diverted->fate == FAULT_REDIRECTED && is_still_on_stack(report, diverted)) {
        report = findings_at_fault(session, task, diverted);
        describe_ending(session, report, diverted, W_EXITCODE(exit_status, 0));
    }
    add_crash(session, task->process, report);
    return true;
}

void verdict_at_end(struct tracing *session, struct task *task, int status)
{
    struct process *parent =
        fatal_signal(status) ? tree_parent(&session->tree, task->process->pid) : NULL;
    if (parent)
        parent->child_signal = fatal_signal(status);
    session->command_judged |= task->process->pid == session->command.pid;
    if (verdict_before_end(session, task, status) || task->process->reported)
        return;
    const struct fault_record *diverted = latest_diverted_fault(task->process);
    if (fatal_signal(status) == SIGKILL)
        report_kill(session, task);
    else if (fatal_signal(status) == SIGTERM || fatal_signal(status) == SIGALRM)
        report_hang(session, task, fatal_signal(status));
    else if (WIFEXITED(status) && status != 0 && report_panic(session, task, WEXITSTATUS(status)))
        return;
    else if (diverted && WIFEXITED(status) && status != 0)
        advise_on_survived_fault(session, task, diverted, status);
}

// For a process that lives on.
static void report_caught_fault(struct tracing *session, struct task *task,
                                const struct fault_record *record,
                                const struct message *what_followed)
{
    if (task->process->reported || !findings_have_room(session))
        return;
    struct report_process *report = findings_at_fault(session, task, record);
    add_caught(session, report, record, what_followed);
    add_crash(session, task->process, report);
}

void verdict_at_spin(struct tracing *session, struct task *task)
{
    findings_stop_threads(task->process, task);
    report_caught_fault(
        session, task, task->faults.open[0],
        PHRASE("handler-spins", ", but its handler returns to the same fault again and again"));
}

void verdict_before_exec(struct tracing *session, struct task *task)
{
    struct process *process = task->process;
    if (process->reported || process->before_exec)
        return;
    findings_stop_threads(task->process, task);
    process->before_exec = findings_at_fault(session, task, task->faults.open[0]);
}

void verdict_after_exec(struct tracing *session, struct task *task)
{
    struct process *process = task->process;
    struct report_process *report = process->before_exec;
    process->before_exec = NULL;
    if (process->reported || !task->faults.open_count || !findings_have_room(session))
        return;
    if (!report)
        report = findings_unseen(
            session, process->pid, task->faults.open[0]->fault,
            PHRASE("memory-lost-to-exec", "the exec wiped its memory, so there is no stack"));
    findings_add_detail(
        session, report,
        PHRASE("handler-ran-program", "it caught the signal and ran another program in its place"));
    add_crash(session, process, report);
}

// The fault that a process is still dealing with, in a handler or on top of the faulting frame.
// All its threads are stopped.
static const struct fault_record *unfinished_fault(struct tracing *session, struct process *process)
{
    process_for_each_task (task, process) {
        struct live_registers registers;
        if (!task->faults.open_count || !live_registers_read(task->tid, &registers))
            continue;
        faults_settle(&task->faults, &registers);
        if (task->faults.open_count && (live_was_waiting(&registers) || !survives_faults(process) ||
                                        live_call(&registers) == CALL_CLONE))
            return task->faults.open[0];
    }
    const struct fault_record *diverted = latest_diverted_fault(process);
    if (!diverted || diverted->fate != FAULT_REDIRECTED)
        return NULL;
    const struct report_process *now = findings_as_is(session, LIST_FIRST(&process->tasks), 0);
    return is_still_on_stack(now, diverted) ? diverted : NULL;
}

static void report_unfinished_fault(struct tracing *session, struct process *process,
                                    const struct message *what_followed)
{
    const struct fault_record *record =
        process->reported ? NULL : unfinished_fault(session, process);
    if (record)
        report_caught_fault(session, LIST_FIRST(&process->tasks), record, what_followed);
}

void verdict_before_release(struct tracing *session, struct process *process)
{
    report_unfinished_fault(session, process,
                            PHRASE("handler-called-debugger", ", and called in a debugger"));
}

static bool is_stuck_with_others(const struct report_process *report)
{
    vector_for_each (detail, &report->crash->details)
        if (message_is(*detail, "other-waits"))
            return true;
    return false;
}

// Then a parent that only waits for its child may be a party to it.
static bool has_deadlock_of_processes(const struct tracing *session)
{
    vector_for_each (finding, &session->findings)
        if (finding->process->crash && is_stuck_with_others(finding->process))
            return true;
    return false;
}

void verdict_at_timeout(struct tracing *session, struct process *process)
{
    report_unfinished_fault(
        session, process,
        PHRASE("handling-at-timeout", ", and was still handling it when time ran out"));
    const struct task *first = tree_find(&session->tree, process->pid);
    bool is_bystander = hangs_only_for_child(session, process);
    if (process->reported || (is_bystander && !has_deadlock_of_processes(session)))
        return;
    if (!is_bystander && !findings_have_room(session))
        return;
    struct report_process *report =
        findings_as_is(session, first ? first : LIST_FIRST(&process->tasks), 0);
    if (!is_bystander || (is_stuck_with_others(report) && findings_have_room(session)))
        add_crash(session, process, report);
}

void verdict_on_leftover(struct tracing *session, struct process *process)
{
    if (!process->has_faulted)
        return;
    findings_stop_threads(process, NULL);
    report_unfinished_fault(
        session, process,
        PHRASE("handling-at-end", ", and was still handling it when the command ended"));
}

void verdict_on_command(struct tracing *session)
{
    int signal = fatal_signal(session->result->wait_status);
    bool hung = session->result->timed_out && !session->findings.count;
    bool died = !session->killing && (signal == SIGKILL || is_crash_signal(signal));
    if ((hung || (died && !session->command_judged)) && findings_have_room(session))
        findings_add(session,
                     findings_unseen(
                         session, session->command.pid, (struct fault){.signal = hung ? 0 : signal},
                         PHRASE("untraced-at-end",
                                "it was not being traced at the end, so there is no stack")),
                     ALWAYS_SHOWN);
}
