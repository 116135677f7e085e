#include "tool/control/supervise/release.h"

#include "tool/control/supervise/observers.h"
#include "tool/support/clock.h"

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static const double stop_timeout = 1; // seconds; the kernel lets go of the rest when we exit

static void release_task(struct tracing *session, struct task *task, double deadline)
{
    int stop = observers_before_detach(task, task_await_stop(task, deadline), deadline);
    if (task->is_held)
        stop = task->given_signal;
    int event = stop >> 8;
    if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK || event == PTRACE_EVENT_CLONE)
        tree_add_child(&session->tree, task);
    struct live_registers registers;
    if (stop >= 0 && live_registers_read(task->tid, &registers))
        restart_wait(&task->wait, &registers);
    live_detach(task->tid, stop);
    observers_remove_task(session, task);
}

// Returns with the process freed, unless `kept` is one of its threads.
static void release_others(struct tracing *session, int pid, const struct task *kept,
                           double deadline)
{
    for (struct process *process; (process = tree_find_process(&session->tree, pid));) {
        struct task *task = LIST_FIRST(&process->tasks);
        if (task == kept && !(task = LIST_NEXT(task, in_process)))
            return;
        release_task(session, task, deadline);
    }
}

void release_process(struct tracing *session, struct process *process, struct task *current)
{
    strays_expect(&session->strays);
    process_interrupt(process, current);
    release_others(session, process->pid, current, monotonic_seconds() + stop_timeout);
    if (current) { // last, since it may be about to trace the others
        observers_before_detach(current, 0, 0);
        live_detach(current->tid, 0);
        observers_remove_task(session, current);
    }
}

void release_all(struct tracing *session)
{
    tree_for_each_process (process, &session->tree)
        process_interrupt(process, NULL);
    // Newest first, since a parent cannot stop while its vforked child is stopped.
    double deadline = monotonic_seconds() + stop_timeout;
    while (!LIST_EMPTY(&session->tree.processes))
        release_others(session, LIST_FIRST(&session->tree.processes)->pid, NULL, deadline);
}

void release_stopped(struct tracing *session, struct task *current)
{
    int pid = current->process->pid;
    struct live_registers registers;
    if (live_registers_read(current->tid, &registers) && live_call(&registers) == CALL_EXIT_GROUP)
        live_put_off_call(&registers);
    process_interrupt(current->process, current);
    observers_before_detach(current, 0, 0);
    syscall(SYS_tgkill, pid, current->tid, SIGSTOP);
    live_detach(current->tid, 0); // first, so that it stops the others before they run
    observers_remove_task(session, current);
    release_others(session, pid, NULL, monotonic_seconds() + stop_timeout);
}

void release_collect_children(struct supervise_result *result)
{
    for (int status, pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
        if (WIFSTOPPED(status)) {
            live_detach(pid, status >> 8);
        } else if (pid == result->pid) {
            result->wait_status = status;
            result->still_running = false;
        }
    }
}
