/* dlopen_watch.h: notices that a dlopen fails, and whether the process then gives up.
 *
 * Two breakpoints in the loader are met only by errors. After one, two more in `write` and `writev`
 * feed last_words.h for a while. A process that meets them too often is left alone for a moment.
 *
 * Memory: a watch owns its failures; a zeroed one is not set. */
#pragma once

#include "tool/control/supervise/last_words.h"
#include "tool/control/supervise/loader_view.h"
#include "tool/control/supervise/observer.h"
#include "tool/explain/dlopen_failure.h"

enum { KEPT_FAILURES = 4, OUTPUT_SITES = 4 };

struct dlopen_watch {
    uint64_t debug; // the address of _r_debug; 0 if there are no breakpoints
    struct watched_site {
        uint64_t address;
        double credit_time; // each hit takes it on; the site rests while it is in the future
        bool rests;
    } sites[LOADER_SITES];
    struct live_registers last_lookup; // at the latest formatted error; no tid if there was none

    struct arena arena;
    struct kept_failure {
        const char *name; // NULL for a child's failure
        uint64_t caller;
        struct loader_complaint complaint;
    } failures[KEPT_FAILURES]; // oldest first
    struct failure_names names[KEPT_FAILURES];
    size_t failure_count, total;

    uint64_t output_sites[OUTPUT_SITES], writev; // the latter is one of them
    unsigned writes_to_follow;
    struct last_words words;
    int speaker;            // the thread that told of the failure
    uint64_t reads;         // that it had made by then
    bool is_told_by_script; // and not by its interpreter, once the script had ended
};

// At the stop after exec, for a program that may call dlopen.
void dlopen_watch_begin(struct observer *observer, struct dlopen_watch *watch, struct task *task,
                        struct loader_layout *layout);
// For a forked child, which has its parent's breakpoints.
void dlopen_watch_inherit(struct dlopen_watch *watch, const struct dlopen_watch *parent);

void dlopen_watch_at_breakpoint(struct observer *observer, struct dlopen_watch *watch,
                                struct task *task, const struct live_registers *registers);

// Sets the breakpoints that have rested. Returns the seconds until it should be called again.
double dlopen_watch_wake(struct observer *observer, struct dlopen_watch *watch,
                         struct process *process);

// Also listens for the name of a program that the process has started in vain. It may be running.
void dlopen_watch_expect(struct observer *observer, struct dlopen_watch *watch,
                         struct process *process, const char *program);

// Of a process that is ending: the failure that it gave up over, or NULL.
const struct kept_failure *dlopen_watch_conclude(struct dlopen_watch *watch,
                                                 const struct process *process);

// Of a process that is ending in its loader: the function that a library called in vain, if any.
struct kept_failure dlopen_watch_fatal_lookup(struct dlopen_watch *watch, int tid);

struct dlopen_cause dlopen_watch_explain(struct arena *arena, const struct dlopen_watch *watch,
                                         const struct kept_failure *kept, int tid);
