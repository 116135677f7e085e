/* observer.h: the one way to look into a supervised run, and to steer it.
 *
 * An observer is told of each task's birth, exec and end, and of the modules that it loads. It may
 * set breakpoints and watchpoints, and hold a task while the others run. Breakpoints pass to a
 * forked child, and end with an exec or when their module is unloaded; watchpoints stay with their
 * process. Whatever is left is taken out when a process is let go, or if we are killed.
 *
 * Each callback is optional, and its task is stopped unless it says otherwise. Breakpoints and
 * watchpoints need x86. */
#pragma once

#include "tool/control/supervise/tree.h"

struct tracing;

struct observer {
    struct tracing *session; // set by supervise()
    unsigned slot;           // likewise: its index in each task's and process's `notes`
    bool is_unasked;         // it is in a plain run; see observer_begin_unasked

    // In the command's own process, just before its first exec.
    void (*before_launch)(struct observer *self);
    // Before the child's first instruction; it need not have stopped yet. Both are named.
    void (*at_birth)(struct observer *self, struct task *parent, struct task *child);
    // Before the program's first instruction. Task and process are new, and keep their names.
    void (*at_exec)(struct observer *self, struct task *task);
    // If any has called observer_begin_unasked: the libraries are mapped, and have yet to run.
    void (*at_start)(struct observer *self, struct task *task);
    // After observer_follow_modules: once for each, before any of its code has run.
    void (*at_module)(struct observer *self, struct task *task,
                      const struct observed_module *module);
    // The pc is the breakpoint's. To skip the instruction, move it and write the registers.
    void (*at_breakpoint)(struct observer *self, struct task *task,
                          struct live_registers *registers, void *data);
    // Just after the instruction that made the access.
    void (*at_watchpoint)(struct observer *self, struct task *task,
                          struct live_registers *registers, unsigned index);
    // Before and after each system call of a task whose `calls_to_follow` is not used up.
    void (*at_call)(struct observer *self, struct task *task, struct live_registers *registers);
    // First at every stop, and last: there the task may be held, or be about to get `signal`.
    void (*at_stop)(struct observer *self, struct task *task, int stop);
    void (*before_resume)(struct observer *self, struct task *task, int signal);
    // With each report on a process, which may be gone.
    void (*at_report)(struct observer *self, struct report_process *report);
    // The task, which need not be stopped, is about to be freed: it ends, execs or is let go.
    // The process goes with its last task.
    void (*at_end)(struct observer *self, struct task *task);
    // After each batch of events. Returns the most seconds that may pass until the next call.
    double (*at_time)(struct observer *self);
};

// From at_exec or at_start: has at_module called for this process and for those that it forks.
void observer_follow_modules(struct observer *self, struct task *task);

// The address is a module's bias plus an offset. The process's threads may be running. An observer
// has one breakpoint at an address. False if none can be set there.
bool observer_break_at(struct observer *self, struct process *process, uint64_t address,
                       void *data);
void observer_unbreak(struct observer *self, struct process *process, uint64_t address);

// From at_exec, before an unasked observer's first breakpoint. False if it must set none: they
// could change what SIGTRAP does in this process, or the run cannot afford `cost`, in stops. With a
// cost of 0 it is not rationed. They are all taken out, and no more are set, once the process
// begins to care about that signal.
bool observer_begin_unasked(struct observer *self, struct task *task, double cost);

// Whether the run can afford one more such stop. Time earns them, but for the first `overhead`
// seconds since the last.
bool observer_may_stop(struct observer *self, double overhead);

// From at_module: whether it can afford to go on following modules. If not, that ends.
bool observer_may_follow(struct observer *self, struct process *process);

// Whether the unasked observers' breakpoints have been taken out.
bool observers_have_withdrawn(const struct process *process);

// For all threads of the process, each from its next stop. Returns its index, or -1 if all are in
// use.
int observer_watch(struct observer *self, struct process *process, struct watchpoint watchpoint);
void observer_unwatch(struct process *process, unsigned index);

// Holds are counted. A task that is running is held from its next stop; see task_interrupt.
void observer_hold(struct task *task);
void observer_let_go(struct observer *self, struct task *task);

// Keeps time that the observer has spent from counting toward the command's time-out.
void observer_excuse_time(struct observer *self, double seconds);
