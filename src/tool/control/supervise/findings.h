/* findings.h: makes the reports on traced processes, and gathers what a run has found. */
#pragma once

#include "tool/control/supervise/session.h"
#include "tool/target/dump/core_pages.h"

// Brings all its threads to a stop. `current` is the task whose stop has been taken, or NULL.
void findings_stop_threads(struct process *process, const struct task *current);

// These examine the stopped process of `task`. They never fail: at worst there is no stack.
// As it was at a recorded fault:
struct report_process *findings_at_fault(struct tracing *session, const struct task *task,
                                         const struct fault_record *record);
// As it is now, dying of `signal`, or hanging if that is 0:
struct report_process *findings_as_is(struct tracing *session, const struct task *task, int signal);
// The same for one that hangs, quickly, with less to say of the system's libraries:
struct report_process *findings_at_a_glance(struct tracing *session, const struct task *task);
// As it was when a panic began to unwind, or with NULL, as it is now in one that does not:
struct report_process *findings_at_panic(struct tracing *session, const struct task *task,
                                         const struct panic *panic);

// For a process that can no longer be looked at. `why` says so.
struct report_process *findings_unseen(struct tracing *session, int pid, struct fault fault,
                                       const struct message *why);

// Counts a crash, and says whether there is room to report it.
bool findings_have_room(struct tracing *session);

// With `examines_all`: the result has no more room, so a report lasts only while observers are
// told.
bool findings_are_passing(const struct tracing *session);

// Of the very moment that a report shows, at the stop at which it was made. NULL if there is none.
const struct core_pages *findings_small_core(struct tracing *session, struct arena *arena,
                                             const struct report_process *report);

void findings_add(struct tracing *session, struct report_process *process,
                  enum relevance relevance);
void findings_add_detail(struct tracing *session, struct report_process *process,
                         const struct message *detail);

void findings_advise(struct tracing *session, const struct message *problem,
                     const struct message *remedy);

// This is given only if the command fails with no crash to show. There is room for a few.
bool findings_want_advice_on_failure(const struct tracing *session);
void findings_advise_on_failure(struct tracing *session, const struct message *problem,
                                const struct message *remedy);

// "parse (parse.c:7)", or as much of that as is known. NULL if nothing is, or there is no frame.
const struct message *findings_place(struct tracing *session, const struct report_frame *frame);

// "make (pid 41)".
const struct message *findings_name(struct tracing *session, int pid);

// Fills in the result, once the command's status is known.
void findings_conclude(struct tracing *session);
