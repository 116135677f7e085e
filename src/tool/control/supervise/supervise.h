/* supervise.h: runs a command, follows all its descendants, and reports those that crash.
 *
 * It traces with ptrace and stops at no system call in the ordinary path. A fault that a program
 * handles and survives is no crash; one that it catches only to die is, at the original fault.
 *
 * Threads: one call at a time in a process. While it runs it collects every child of the caller and
 * blocks the signals that relay.h takes; they are put back when it returns. */
#pragma once

#include "tool/control/supervise/settings.h"

struct inherited_streams;
struct observer;

enum supervise_mode {
    // The command has the caller's terminal and process group, and behaves as it does alone.
    // Signals sent to the caller are passed on. Processes that outlive the command are let go.
    SUPERVISE_FOREGROUND,
    // The command has a process group of its own. Processes that outlive it are killed, as is the
    // whole tree if the caller dies or is told to end (SIGHUP, SIGINT, SIGQUIT or SIGTERM).
    SUPERVISE_CONTAINED,
};

// Each is optional, and is called while `pid` is stopped with its /proc folder whole; except that
// a command that died unseen is reported after it has gone.
struct supervise_hooks {
    void *context;
    // After each exec, before the new program's first instruction.
    void (*after_exec)(void *context, int pid);
    // Once a process, just before it ends. `pid` is the id of a thread that still has its memory.
    void (*before_exit)(void *context, int pid, int wait_status);
    // With each report as it is made.
    void (*after_crash)(void *context, int pid, struct report_process *process);
};

enum supervise_request {
    REQUEST_NONE,
    REQUEST_TIME_UP, // act as at a time-out
    REQUEST_END,     // kill the tree
    REQUEST_LET_GO,  // stop tracing, and return while the command still runs
};
#define SUPERVISE_REQUEST_INTERVAL 0.05 // seconds

// For a supervisor that shares its work with another, across a container's wall. Each is optional.
struct supervise_delegate {
    // After each exec. True to let the process go, and all that it starts.
    bool (*take_over)(struct supervise_delegate *self, int pid);
    void (*after_finding)(struct supervise_delegate *self, struct report_process *process);
    // When the run is over, before what is left of it is killed or let go.
    void (*before_end)(struct supervise_delegate *self);
    enum supervise_request (*request)(struct supervise_delegate *self);
};

struct supervise_options {
    char *const *argv;        // argv[0] is looked up in the PATH of `environment`
    char *const *environment; // NULL for ours
    const char *folder;       // to run in; NULL for ours
    const int *streams;       // the three standard descriptors, -1 for ours; NULL for all ours
    const struct inherited_streams *inherited; // to close once the command has them; or NULL
    enum supervise_mode mode;
    struct run_settings settings;
    bool forbids_cores;   // the kernel is to write none
    bool suspend;         // leave the first crashed process stopped for a debugger, and return
    bool follows_daemons; // the run lasts until every process has ended, and not only the command
    bool examines_all;    // observers get each crash, even when the result has no more room
    struct supervise_hooks hooks;
    struct observer *observers[6]; // each may be NULL; see observer.h

    struct supervise_delegate *delegate; // or NULL
    bool is_unattended;                  // nobody is there to end a process that faults for ever
    // The caller is process 1 in the command's stead. So the command gets the signals that its own
    // processes send to the caller, and is spared those for which it has no handler.
    bool stands_for_init;
};

// Takes the first free place. There is room for all that can come together. It may be NULL.
void supervise_add_observer(struct supervise_options *options, struct observer *observer);

typedef VECTOR(struct report_advice) advice_list;

struct supervise_result {
    int pid;
    int start_error;          // the errno of the command's own exec, or 0 if it started
    const char *refused_file; // with a start_error: the program's file, if there is one
    int wait_status;          // the command's, as from waitpid; exit 126 or 127 after a start_error
    bool timed_out;
    int interrupted_by; // the signal that ended a contained run early, or 0

    // With `suspend`; see suspension.h.
    int suspended_pid;    // or 0
    int suspended_signal; // what it was about to die of, or 0 for an exit
    bool still_running;   // the command is, so there is no wait_status yet

    // In order of time: those that crashed or, after a time-out, hung.
    VECTOR(struct report_process *) processes;
    advice_list advice;           // about the whole run
    const char *os;               // where the first process ran, if that was a container; or NULL
    bool is_unwatched;            // it ran a container in which a crash would be hidden
    const struct message *daemon; // names one that was let go; or NULL
    report_coverages guard;

    // With a recipe; see pause/follow.h. Each may be NULL.
    struct pause_log *pauses;
    const struct report_advice *unprovoked; // among the advice
};

// False for a failure of its own, such as ptrace being denied; the command has then not run.
// A command that cannot start is a result, not a failure. The result lives in `arena`.
bool supervise(struct arena *arena, const struct supervise_options *options,
               struct supervise_result *result, struct error *err);

// The report of a run. `first`, which may be NULL, goes before the result's processes.
struct report *supervise_report(struct arena *arena, const struct supervise_result *result,
                                struct report_process *first);

// Adds advice unless the list has it already.
void advice_add(struct arena *arena, advice_list *list, struct report_advice advice);

// `which` says how many are shown.
struct report_advice advice_on_too_many_crashes(struct arena *arena, const struct message *which);
