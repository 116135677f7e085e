/* holds.h: the threads that are held in a run, and what lets each go.
 *
 * A pause ends when another thread uses its word. That thread is then held in turn until the first
 * has had its go, or it would mend the damage before it is met. When no thread is left to run, the
 * one that has waited longest goes on, so a hold never makes a deadlock of its own. */
#pragma once

#include "tool/control/pause/run.h"

enum { MOST_HOLDS = 8 };

enum hold_kind {
    HOLD_NONE,
    HOLD_PAUSE,
    HOLD_MEETING,  // at a pause's `other`, until that pause begins
    HOLD_HANDOVER, // while the thread that was paused runs
};

// What a pause has come to in one process.
struct pause_progress {
    unsigned arrivals, lapses, missed_meetings;
};

// What is kept of a pause in case it has to be explained.
struct hold_moments {
    size_t record; // in the log's holds
    int pid;
    const struct code_site *site, *watch_site;
    struct watchpoint word;
    struct fault_record *waiter, *other; // or NULL
    bool word_changed;
};

struct hold {
    enum hold_kind kind;
    struct task *task;
    double began, deadline;

    size_t pause;
    struct pause_progress *progress;
    struct hold_moments *moments;
    int watch_index; // or -1
    uint64_t value;  // of the word

    int runner; // of a handover
    double runner_seconds;
};

struct holds {
    struct recipe_run *run;
    struct observer *observer;
    struct hold all[MOST_HOLDS];
    VECTOR(struct hold_moments *) moments;
    double next_look, last_time;
    uint64_t last_state;
    struct map impatience; // by thread: how sure it is that it has waited for a paused one
    struct map expiries;   // by thread: whether a wait has expired since the first pause
    double expiry_time;    // of the latest
};

// The task is at the pause's site. False if it is not held after all.
bool holds_begin_pause(struct holds *holds, struct task *task,
                       const struct live_registers *registers, size_t pause,
                       struct pause_progress *progress, struct hold_moments moments);
void holds_begin_meeting(struct holds *holds, struct task *task, size_t pause,
                         struct pause_progress *progress);

// The task is about to end its process, which would cut the pauses short.
void holds_at_exit(struct holds *holds, struct task *task);

// As an observer's.
void holds_at_watchpoint(struct holds *holds, struct task *task,
                         const struct live_registers *registers, unsigned index);
void holds_at_call(struct holds *holds, struct task *task, const struct live_registers *registers);
void holds_at_fault(struct holds *holds, const struct task *task);
void holds_at_end(struct holds *holds, struct task *task);
double holds_at_time(struct holds *holds);

// In parties.c. Gives the log the stacks and names of a process's last holds, and frees the
// moments.
void holds_explain(struct holds *holds, const struct task *task, const loaded_codes *codes);
void holds_forget(struct holds *holds, int pid);
