/* observers.h: the supervisor's side of observer.h. */
#pragma once

#include "tool/control/supervise/session.h"

#define OBSERVERS_TELL(session, callback, ...)                                                     \
    for (size_t i_ = 0; i_ < (session)->observer_count; i_++)                                      \
        if ((session)->observers[i_]->callback)                                                    \
    (session)->observers[i_]->callback((session)->observers[i_], ##__VA_ARGS__)

// Before the command is started. It does nothing with NULL.
void observers_add(struct tracing *session, struct observer *observer);

void observers_at_birth(struct tracing *session, struct task *parent, struct task *child);

// At a SIGTRAP. Returns whether it was ours, and so must be dropped.
bool observers_at_trap(struct tracing *session, struct task *task,
                       struct live_registers *registers);

// Returns how long it is until the next call is due.
double observers_at_time(struct tracing *session);

// Lets a task run on from its stop, unless it is held.
void observers_resume(struct tracing *session, struct task *task, int signal);

// Takes out all that is ours, and a SIGTRAP that it has earned already. Returns the task's new
// stop.
int observers_before_detach(struct task *task, int stop, double deadline);

// Tells the observers, and frees it.
void observers_remove_task(struct tracing *session, struct task *task);

// In observer_traps.c. False if the task has come to another stop, which the main loop will find.
bool observers_pass_traps(struct tracing *session, struct task *task);
void observers_inherit_traps(struct tracing *session, const struct process *process);

// In observer_unasked.c. After a trap of ours: blocks SIGTRAP again if the thread had, and says so.
bool observers_restore_mask(const struct task *task);
void observers_check_sigtrap(struct tracing *session, struct task *task);
void observers_check_child(struct tracing *session, struct process *parent,
                           const struct process *child);
