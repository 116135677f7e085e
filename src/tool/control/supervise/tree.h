/* tree.h: the processes and threads that are being traced.
 *
 * Memory: the tree owns them, and a process goes with its last thread. A zeroed tree is empty. */
#pragma once

#include "engine/report/report.h"
#include "tool/control/probe/breakpoints.h"
#include "tool/control/probe/watchpoints.h"
#include "tool/control/supervise/faults.h"
#include "tool/control/supervise/imaging.h"
#include "tool/control/supervise/panics.h"
#include "tool/control/supervise/restart.h"
#include "tool/target/dump/live_activity.h"

#include <sys/queue.h>

enum { TREE_BUCKETS = 1024, ANY_SIGNAL = -1, OBSERVER_LIMIT = 8 };

// A file's code in a process. It lasts as long as the call that tells of it.
struct observed_module {
    const char *path; // as the process sees it
    const char *file; // by which we can open it
    const struct elf *elf;
    uint64_t bias;       // added to the file's addresses
    uint64_t start, end; // of the executable mapping
    bool is_program;
};

struct task {
    int tid;
    struct process *process;
    struct fault_history faults;
    struct restarted_wait wait;
    unsigned calls_to_follow;      // in case it begins to trace
    int given_signal;              // with which it was last resumed
    bool interrupted;              // we have asked it to stop
    struct live_activity activity; // just before a time-out

    // Its name, which is the same in every run: 0 for the command, and otherwise a hash of its
    // maker's and of its `ordinal` among the tasks that that one has made, from 1.
    uint64_t place;
    unsigned ordinal, child_count;
    void *notes[OBSERVER_LIMIT]; // each observer's own
    unsigned holds;
    bool is_held;          // its stop has been taken, and it has not been resumed
    double birth_deadline; // it is held until its parent tells of it, or until then; or 0
    bool is_at_breakpoint;
    bool owes_sigtrap;                 // a blocked one was pending, and our trap has taken it
    uint64_t unpassed_pc, unpassed_sp; // of a breakpoint that has been told of
    unsigned watch_version;            // of the watchpoints that it has
    uint64_t watched[WATCHPOINTS];
    LIST_ENTRY(task) in_bucket, in_process;
};

struct process {
    int pid;
    LIST_HEAD(, task) tasks; // those that have not begun to exit, newest first
    size_t task_count;
    double start_time;      // of its program, or of the fork
    unsigned traits;        // of its program
    size_t survived_faults; // by threads that are gone
    int child_signal; // that its latest child to die of one died of; or ANY_SIGNAL, if we let one
                      // go
    bool has_faulted; // at all
    bool is_init;     // of a pid namespace; known once it has faulted
    bool reported, ending, is_noted;    // each happens once
    struct report_process *before_exec; // its crash, should the handler's exec succeed
    struct image_budget images;
    struct panic_watch panics;

    uint64_t place;                  // of its first task
    void *notes[OBSERVER_LIMIT];     // each observer's own
    struct breakpoints *breakpoints; // or NULL
    struct watchpoint watchpoints[WATCHPOINTS];
    struct observer *watchers[WATCHPOINTS];
    unsigned watch_version;
    unsigned module_followers; // a bit for each observer
    struct known_code {
        uint64_t start, end;
    } * code; // that they have been told of
    size_t code_count;
    LIST_ENTRY(process) in_tree;
};

struct tree {
    LIST_HEAD(, task) buckets[TREE_BUCKETS];
    LIST_HEAD(, process) processes; // newest first
};

#define tree_for_each_process(each, tree)                                                          \
    for (struct process * (each) = LIST_FIRST(&(tree)->processes); (each);                         \
         (each) = LIST_NEXT(each, in_tree))
#define process_for_each_task(each, process)                                                       \
    for (struct task * (each) = LIST_FIRST(&(process)->tasks); (each);                             \
         (each) = LIST_NEXT(each, in_process))

struct task *tree_find(const struct tree *tree, int tid);
struct process *tree_find_process(const struct tree *tree, int pid);

// NULL if it is not in the tree.
struct process *tree_parent(const struct tree *tree, int pid);

// With a NULL `process`, it is the first thread of a new one.
struct task *tree_add(struct tree *tree, struct process *process, int tid);

// Adds what `parent`, stopped at a fork or clone, has made. NULL if that is already gone.
struct task *tree_add_child(struct tree *tree, struct task *parent);

// Adds a task whose first stop came before its parent's.
struct task *tree_adopt(struct tree *tree, int tid);

void tree_remove(struct task *task);
void tree_clear(struct tree *tree);

// As live_await_stop; 0 for a task that is held.
int task_await_stop(const struct task *task, double deadline);

// These ask a task to stop soon, or all of a process's but `current`.
void task_interrupt(struct task *task);
void process_interrupt(struct process *process, const struct task *current);
