/* findings.h: makes the reports on traced processes, and gathers what a run has found. */
#pragma once

#include "tool/control/supervise/session.h"

// Brings all its threads to a stop. `current` is the task whose stop has been taken, or NULL.
void findings_stop_threads(struct process *process, const struct task *current);

// These examine the stopped process of `task`. They never fail: at worst there is no stack.
// As it was at a recorded fault:
struct report_process *findings_at_fault(struct session *session, const struct task *task,
                                         const struct fault_record *record);
// As it is now, dying of `signal`, or hanging if that is 0:
struct report_process *findings_as_is(struct session *session, const struct task *task, int signal);
// As it was when a panic began to unwind, or with NULL, as it is now in one that does not:
struct report_process *findings_at_panic(struct session *session, const struct task *task,
                                         const struct panic *panic);

// For a process that can no longer be looked at. `why` says so.
struct report_process *findings_unseen(struct session *session, int pid, struct fault fault,
                                       const char *why);

// Counts a crash, and says whether there is room to report it.
bool findings_have_room(struct session *session);

void findings_add(struct session *session, struct report_process *process,
                  enum relevance relevance);
void findings_add_detail(struct session *session, struct report_process *process,
                         const char *format, ...) PRINTF_LIKE(3, 4);

void findings_advise(struct session *session, const char *id, const char *problem,
                     const char *remedy);
bool findings_want_doubt(const struct session *session);
void findings_doubt(struct session *session, const char *id, const char *problem,
                    const char *remedy);

// " in parse (parse.c:7)", or as much of that as is known. The frame may be NULL.
const char *findings_place(struct session *session, const struct report_frame *frame);

// "make (pid 41)".
const char *findings_name(struct session *session, int pid);

// Fills in the result, once the command's status is known.
void findings_conclude(struct session *session);
