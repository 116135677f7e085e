// What to do at each kind of ptrace stop.
#include "engine/base/writer.h"
#include "tool/control/supervise/daemons.h"
#include "tool/control/supervise/findings.h"
#include "tool/control/supervise/leak_check.h"
#include "tool/control/supervise/observers.h"
#include "tool/control/supervise/reexec.h"
#include "tool/control/supervise/refusal.h"
#include "tool/control/supervise/release.h"
#include "tool/control/supervise/side_effects.h"
#include "tool/control/supervise/verdict.h"
#include "tool/support/say.h"
#include "tool/target/dump/live_proc.h"

#include <sched.h>
#include <sys/wait.h>

// What a stop's handler returns, unless it is a signal to deliver.
enum { RESUME = 0, LEAVE_ALONE = -1 };

static unsigned long event_message(int tid)
{
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, tid, NULL, &message);
    return message;
}

static int suspend(struct tracing *session, struct task *task, int signal)
{
    session->result->suspended_pid = task->process->pid;
    session->result->suspended_signal = signal;
    release_stopped(session, task);
    return LEAVE_ALONE;
}

static int hand_over(struct tracing *session, struct process *process, struct task *current);

static bool starts_leak_check(const struct task *task)
{
    struct live_registers registers;
    return task->process->traits & TRAIT_LEAK_CHECK_STOPS &&
           live_registers_read(task->tid, &registers) && leak_check_is_starting(&registers);
}

static int at_birth(struct tracing *session, struct task *parent)
{
    struct task *child = tree_add_child(&session->tree, parent);
    if (child && child->process != parent->process && starts_leak_check(parent)) {
        release_process(session, child->process, NULL);
        return hand_over(session, parent->process, parent);
    }
    if (parent->process->pid == session->command.pid && !session->job.is_split)
        job_control_look(&session->job);
    session->hints.likely[HINT_PARENT] = parent->tid;
    session->hints.likely[HINT_CHILD] = child ? child->tid : 0;
    if (child)
        observers_at_birth(session, parent, child);
    if (parent->process->traits & TRAIT_TRACER)
        parent->calls_to_follow = (unsigned)max_u64(parent->calls_to_follow, TRACER_FORK_STOPS);
    return RESUME;
}

static int give_privilege_back(struct tracing *session, struct task *task)
{
    SCRATCH_ARENA(scratch);
    const char *name = proc_name(&scratch, task->tid);
    if (!reexec_prepare(task->tid)) {
        findings_advise(session,
                        MESSAGE(session->arena, "privilege-lost",
                                "{name:text=a program} cannot be read; if it is setuid, tracing "
                                "has taken its privileges away",
                                name),
                        PHRASE("trace-as-root", "run inquest as root"));
        return RESUME;
    }
    side_effects_at_let_go(session,
                           MESSAGE(session->arena, "let-go-for-privileges",
                                   "{name:text=a program} was let go to keep its privileges", name),
                           PHRASE("watch-as-root", "run inquest as root to watch it too"));
    release_process(session, task->process, task);
    return LEAVE_ALONE;
}

// Exec has ended the other threads, and given the one that called it the process's own id.
static struct task *start_afresh(struct tracing *session, struct task *task)
{
    struct process *process = task->process;
    int pid = process->pid;
    uint64_t place = process->place;
    unsigned ordinal = task->ordinal, child_count = task->child_count;
    verdict_after_exec(session, task);
    for (size_t left = process->task_count; left > 0; left--)
        observers_remove_task(session, LIST_FIRST(&process->tasks));
    task = session->current = tree_add(&session->tree, NULL, pid);
    task->place = task->process->place = place;
    task->ordinal = ordinal;
    task->child_count = child_count;
    return task;
}

static int at_exec(struct tracing *session, struct task *task)
{
    const struct supervise_hooks *hooks = &session->options->hooks;
    struct supervise_delegate *delegate = session->options->delegate;
    task = start_afresh(session, task);
    if (task->tid == session->command.pid)
        job_control_look(&session->job);
    if (delegate && delegate->take_over && delegate->take_over(delegate, task->tid)) {
        session->strays.spares_sessions = true;
        release_process(session, task->process, task);
        return LEAVE_ALONE;
    }
    task->process->traits = traits_of(&session->scratch, &session->traits, task->tid);
    task->calls_to_follow = traits_start_stops(task->process->traits);
    guarding_at_exec(session->guarding, task->tid, task->process->traits & TRAIT_PRIVILEGED);
    if (task->process->traits & TRAIT_UNWINDS)
        panics_at_exec(session, task);
    OBSERVERS_TELL(session, at_exec, task);
    if (hooks->after_exec)
        hooks->after_exec(hooks->context, task->tid);
    return task->process->traits & TRAIT_PRIVILEGED ? give_privilege_back(session, task) : RESUME;
}

// A thread that is killed with status 0 may be making way for another's exec.
static bool ends_process(const struct task *task, int status)
{
    struct live_registers registers;
    if (task->process->task_count == 1)
        return true;
    if (!live_registers_read(task->tid, &registers))
        return false;
    enum call_kind call = live_call(&registers);
    return call == CALL_EXIT_GROUP ||
           (call != CALL_EXIT && (status != 0 || task->faults.open_count));
}

static void foresee_sigchld(struct tracing *session, const struct process *child)
{
    struct process *parent =
        arch_of_host()->syscalls.can_restart ? NULL : tree_parent(&session->tree, child->pid);
    if (parent && !proc_status_has_signal(parent->pid, "SigCgt", SIGCHLD))
        process_for_each_task (task, parent)
            restart_foresee_wake(&task->wait, task->tid);
}

static int at_exit(struct tracing *session, struct task *task)
{
    const struct supervise_hooks *hooks = &session->options->hooks;
    struct process *process = task->process;
    int tid = task->tid, status = (int)event_message(tid);
    if (session->killing) // it stays in the tree until it is quite dead
        return RESUME;
    if (!process->ending && ends_process(task, status)) {
        process->ending = true;
        verdict_at_end(session, task, status);
        refusal_at_exit(session, task, status);
        side_effects_at_end(session, task, status);
        daemons_at_end(session, process, status);
        guarding_at_exit(session->guarding, process->pid, tid);
        if (hooks->before_exit)
            hooks->before_exit(hooks->context, tid, status);
    }
    if (process->task_count == 1)
        foresee_sigchld(session, process);
    observers_remove_task(session, task);
    // While it is traced, its parent would not learn of its death until we had.
    live_request(tid == session->command.pid ? PTRACE_CONT : PTRACE_DETACH, tid, 0);
    return LEAVE_ALONE;
}

// A new task's first stop, one that we asked for, or a job-control stop.
static int at_trap(struct tracing *session, struct task *task, int signal)
{
    struct live_registers registers;
    if (task->faults.entering_handler && live_registers_read(task->tid, &registers))
        faults_at_handler(&task->faults, &registers);
    if (task->interrupted && live_registers_read(task->tid, &registers))
        restart_after_wake(&task->wait, &registers);
    if (task->process->pid == session->command.pid)
        job_control_note_stop(&session->job, signal == SIGTRAP ? 0 : signal);
    if (signal == SIGTRAP)
        return RESUME;
    live_request(PTRACE_LISTEN, task->tid, 0);
    return LEAVE_ALONE;
}

// Lets a process go to another tracer. `current` is the task at whose stop we are.
static int hand_over(struct tracing *session, struct process *process, struct task *current)
{
    bool is_own = current->process == process;
    struct process *parent = tree_parent(&session->tree, process->pid);
    if (parent)
        parent->child_signal = ANY_SIGNAL;
    if (process->has_faulted) {
        findings_stop_threads(process, current);
        verdict_before_release(session, process);
    }
    release_process(session, process, is_own ? current : NULL);
    return is_own ? LEAVE_ALONE : RESUME;
}

static int before_ptrace(struct tracing *session, struct task *task,
                         const struct live_registers *registers)
{
    uint64_t request = live_argument(registers, 0);
    int tid = (int)live_argument(registers, 1);
    bool attaches = (request == PTRACE_ATTACH || request == PTRACE_SEIZE) && tid > 0;
    struct task *target = attaches ? tree_find(&session->tree, tid) : NULL;
    if (request == PTRACE_TRACEME)
        target = task;
    else if (!target || target->process == task->process)
        return RESUME;
    side_effects_at_hand_over(session, target->process);
    return hand_over(session, target->process, task);
}

static int before_call(struct tracing *session, struct task *task,
                       const struct live_registers *registers)
{
    switch (live_call(registers)) {
    case CALL_PTRACE:
        return before_ptrace(session, task, registers);
    case CALL_CLONE: // LeakSanitizer and Breakpad start their tracers so
        return live_argument(registers, 0) & CLONE_UNTRACED
                   ? hand_over(session, task->process, task)
                   : RESUME;
    case CALL_CLOSE:
        panics_at_close(session, task);
        task->process->traits =
            traits_at_close(&session->scratch, &session->traits, task->process->traits, task->tid,
                            (int)live_argument(registers, 0));
        return RESUME;
    case CALL_EXEC:
        faults_settle(&task->faults, registers);
        if (task->faults.open_count)
            verdict_before_exec(session, task);
        return RESUME;
    case CALL_EXIT_GROUP:
        if (session->options->suspend &&
            verdict_before_end(session, task,
                               W_EXITCODE((int)live_argument(registers, 0) & 0xff, 0)))
            return suspend(session, task, 0);
        return RESUME;
    default:
        return RESUME;
    }
}

static int at_call(struct tracing *session, struct task *task)
{
    struct live_registers registers;
    task->calls_to_follow -= task->calls_to_follow > 0;
    if (!live_registers_read(task->tid, &registers))
        return RESUME;
    OBSERVERS_TELL(session, at_call, task, &registers);
    faults_at_call(&task->faults, &registers);
    restart_at_call(&task->wait, &registers);
    if (live_call_is_ahead(&registers))
        return before_call(session, task, &registers);
    if (task->interrupted)
        restart_after_wake(&task->wait, &registers);
    return RESUME;
}

static int at_spin(struct tracing *session, struct task *task, int signal)
{
    verdict_at_spin(session, task);
    task->process->reported = true;
    faults_clear(&task->faults);
    if (session->options->suspend)
        return suspend(session, task, SIGKILL);
    if (session->options->mode == SUPERVISE_CONTAINED || session->options->is_unattended)
        kill(task->process->pid, SIGKILL);
    else
        say("%s takes the same fault for ever; the report follows when the command ends (Ctrl-C)",
            message_text(session->arena, findings_name(session, task->process->pid)));
    return signal;
}

static bool will_be_fatal(int tid, int signal)
{
    return !proc_status_has_signal(tid, "SigCgt", signal) &&
           !proc_status_has_signal(tid, "SigIgn", signal);
}

// Whether the newest fault is abort's, or that of an instruction which will be tried again.
static bool leads_to_death(const struct task *task, int signal)
{
    const struct fault_history *faults = &task->faults;
    if (!faults->open_count || signal == SIGTRAP || signal == SIGSYS)
        return false;
    const struct fault *fault = &faults->open[faults->open_count - 1]->fault;
    return !fault->has_sender || (signal == SIGABRT && fault->code == SI_TKILL);
}

// The kernel lets no fault kill a namespace's process 1 while it is traced.
static int let_init_die(struct tracing *session, struct task *task, int signal)
{
    task->given_signal = signal;
    if (verdict_before_end(session, task, signal) && session->options->suspend)
        return suspend(session, task, signal);
    const struct supervise_hooks *hooks = &session->options->hooks;
    if (hooks->before_exit)
        hooks->before_exit(hooks->context, task->tid, signal);
    return hand_over(session, task->process, task);
}

static int at_fault(struct tracing *session, struct task *task,
                    const struct live_registers *registers, int signal)
{
    bool is_first = !task->process->has_faulted;
    task->process->has_faulted = true;
    struct fault_record *record = faults_at_signal(&task->faults, registers);
    if (faults_are_spinning(&task->faults))
        return at_spin(session, task, signal);
    if (record && task->faults.open_count == 1 && !record->is_retry &&
        imaging_is_due(&task->process->images, &record->fault, record->pc)) {
        record->has_no_handler = will_be_fatal(task->tid, signal);
        record->image = record->has_no_handler ? NULL : imaging_take(task, &record->fault);
    }
    if (is_first)
        task->process->is_init = proc_inner_id(task->process->pid) == 1;
    if (task->process->is_init && leads_to_death(task, signal) && will_be_fatal(task->tid, signal))
        return let_init_die(session, task, signal);
    if (session->options->suspend && will_be_fatal(task->tid, signal)) {
        task->given_signal = signal;
        if (verdict_before_end(session, task, signal))
            return suspend(session, task, signal);
    }
    if (session->options->suspend && is_first) // any of the threads may be the one to exit
        findings_stop_threads(task->process, task);
    // Unlike a single step, this leaves nothing behind that could kill the thread if we die.
    if (task->faults.entering_handler)
        live_request(PTRACE_INTERRUPT, task->tid, 0);
    return signal;
}

// The kernel drops such a signal for process 1. One that tells of a crash is still given.
static bool init_would_be_spared(const struct tracing *session, int tid, int signal)
{
    return session->options->stands_for_init && signal != SIGSTOP && !is_fault_signal(signal) &&
           !proc_status_has_signal(tid, "SigCgt", signal);
}

static int at_signal(struct tracing *session, struct task *task, int signal)
{
    struct live_registers registers;
    if (!live_registers_read(task->tid, &registers))
        return signal;
    if (signal == SIGTRAP && observers_at_trap(session, task, &registers))
        return RESUME;
    restart_after_wake(&task->wait, &registers);
    int pid = task->process->pid;
    if (!job_control_should_deliver(&session->job, pid, task->tid, signal) ||
        (pid == session->command.pid && init_would_be_spared(session, task->tid, signal)))
        return RESUME;
    if (is_fault_signal(signal) && !task->process->reported)
        return at_fault(session, task, &registers, signal);
    return signal;
}

static int answer(struct tracing *session, struct task *task, int stop)
{
    switch (stop >> 8) {
    case PTRACE_EVENT_FORK:
    case PTRACE_EVENT_VFORK:
    case PTRACE_EVENT_CLONE:
        return at_birth(session, task);
    case PTRACE_EVENT_EXEC:
        return at_exec(session, task);
    case PTRACE_EVENT_EXIT:
        return at_exit(session, task);
    case PTRACE_EVENT_STOP:
        return at_trap(session, task, stop & 0xff);
    default:
        return stop == STOP_AT_CALL ? at_call(session, task) : at_signal(session, task, stop);
    }
}

void session_at_stop(struct tracing *session, int tid, int stop)
{
    int known_as = stop >> 8 == PTRACE_EVENT_EXEC ? (int)event_message(tid) : tid;
    struct task *task = tree_find(&session->tree, known_as ? known_as : tid);
    if (!task)
        task = session_adopt(session, tid);
    if (session->killing)
        kill(task->process->pid, SIGKILL);
    task->is_held = false; // it has been killed
    session->current = task;
    session->examined_count = 0;
    OBSERVERS_TELL(session, at_stop, task, stop);
    int signal = answer(session, task, stop);
    session->current = NULL;
    if (signal == LEAVE_ALONE)
        return;
    task = tree_find(&session->tree, tid); // exec has replaced it
    side_effects_after_wait(session, task);
    if (task->wait.deadline > 0 &&
        (session->wait_deadline == 0 || task->wait.deadline < session->wait_deadline))
        session->wait_deadline = task->wait.deadline;
    task->interrupted &= stop >> 8 != PTRACE_EVENT_STOP;
    observers_resume(session, task, signal);
}
