/* hangs.h: looks at processes whose time is up, by our clock or by that of whoever sends SIGTERM.
 */
#pragma once

#include "tool/control/supervise/session.h"

// For how long before a time-out the threads are watched, to tell those that never sleep.
#define HANG_WATCH_TIME 0.2 // seconds

// At the start of that time, and at its end before the threads are stopped.
void hangs_begin_watch(struct tracing *session);
void hangs_end_watch(struct tracing *session);

// Whether its one thread merely waits for another process of the tree. It is stopped.
bool hangs_only_for_child(const struct tracing *session, const struct process *process);

// The process is dying of SIGTERM. That is no crash, but a note says where it was; and if it is the
// command, where those were that it leaves behind. `report` is of it as it is now, or NULL.
void hangs_note_termination(struct tracing *session, struct task *task,
                            const struct report_process *report);

// Gives those notes, if the command's status shows that it was cut short.
void hangs_conclude(struct tracing *session);
