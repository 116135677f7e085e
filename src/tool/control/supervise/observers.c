// Tells observers of tasks, and holds and resumes them.
#include "tool/control/supervise/observers.h"

#include "engine/base/text.h"
#include "tool/support/clock.h"
#include "tool/support/must.h"

#include <math.h>

static const double birth_timeout = 1; // seconds; a parent can be killed before it tells

void supervise_add_observer(struct supervise_options *options, struct observer *observer)
{
    size_t slot = 0;
    while (slot < COUNT(options->observers) && options->observers[slot])
        slot++;
    must(slot < COUNT(options->observers));
    options->observers[slot] = observer;
}

void observers_add(struct tracing *session, struct observer *observer)
{
    if (!observer || session->observer_count == OBSERVER_LIMIT)
        return;
    observer->session = session;
    observer->slot = (unsigned)session->observer_count;
    session->observers[session->observer_count++] = observer;
}

static void end_wait_for_birth(struct tracing *session, struct task *task)
{
    if (task->birth_deadline == 0)
        return;
    task->birth_deadline = 0;
    session->unborn_count--;
    if (task->is_held)
        observers_resume(session, task, task->given_signal);
}

void observers_at_birth(struct tracing *session, struct task *parent, struct task *child)
{
    child->ordinal = ++parent->child_count;
    child->place = hash_bytes(parent->place + HASH_START, &child->ordinal, sizeof child->ordinal);
    if (child->process != parent->process) {
        child->process->place = child->place;
        observers_inherit_traps(session, child->process);
        observers_check_child(session, parent->process, child->process);
    } else if (__builtin_popcount(child->ordinal) ==
               1) { // ever more seldom, as threads come and go
        observers_check_sigtrap(session, parent);
    }
    OBSERVERS_TELL(session, at_birth, parent, child);
    end_wait_for_birth(session, child);
}

double observers_at_time(struct tracing *session)
{
    double pause = INFINITY;
    if (session->unborn_count) {
        pause = birth_timeout;
        tree_for_each_process (process, &session->tree)
            process_for_each_task (task, process)
                if (task->birth_deadline < monotonic_seconds())
                    end_wait_for_birth(session, task);
    }
    for (size_t i = 0; i < session->observer_count && !session->killing; i++)
        if (session->observers[i]->at_time)
            pause = fmin(pause, session->observers[i]->at_time(session->observers[i]));
    return fmax(pause, 0);
}

struct task *session_adopt(struct tracing *session, int tid)
{
    struct task *task = tree_adopt(&session->tree, tid);
    // Unasked observers need no names, only to know of a new process that has their breakpoints.
    if (session->options->observers[0] ||
        (task->process->breakpoints && task->process->pid == tid)) {
        task->birth_deadline = monotonic_seconds() + birth_timeout;
        session->unborn_count++;
    }
    return task;
}

static bool follows_calls(const struct tracing *session, const struct task *task)
{
    return task->calls_to_follow || restart_needs_calls(&task->wait) ||
           faults_need_calls(&task->faults) || task->process->panics.closes_to_follow ||
           task->process->traits & TRAIT_LEAK_CHECK ||
           (session->options->suspend && task->process->has_faulted);
}

void observers_resume(struct tracing *session, struct task *task, int signal)
{
    task->given_signal = signal;
    task->is_held = false;
    do {
        if (task->birth_deadline == 0 && !session->killing)
            OBSERVERS_TELL(session, before_resume, task, signal);
        task->is_held = (task->holds || task->birth_deadline > 0) && !session->killing;
        if (task->is_held || !observers_pass_traps(session, task))
            return;
    } while (task->holds && !session->killing); // at a watchpoint that the step has met
    live_request(follows_calls(session, task) ? PTRACE_SYSCALL : PTRACE_CONT, task->tid, signal);
}

void observer_hold(struct task *task)
{
    task->holds++;
}

void observer_let_go(struct observer *self, struct task *task)
{
    if (task->holds && --task->holds == 0 && task->is_held)
        observers_resume(self->session, task, task->given_signal);
}

void observer_excuse_time(struct observer *self, double seconds)
{
    self->session->excused_time += seconds;
}

void observers_remove_task(struct tracing *session, struct task *task)
{
    session->unborn_count -= task->birth_deadline > 0;
    OBSERVERS_TELL(session, at_end, task);
    tree_remove(task);
}
