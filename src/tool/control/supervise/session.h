/* session.h: the state of one supervised run, which the files of this folder share.
 *
 * supervise.c waits for events; stops.c answers each one; verdict.c decides whether a process
 * crashed; findings.c makes and keeps the reports; release.c lets processes go. */
#pragma once

#include "tool/control/probe/trap_remover.h"
#include "tool/control/supervise/guarding.h"
#include "tool/control/supervise/job_control.h"
#include "tool/control/supervise/launch.h"
#include "tool/control/supervise/observer.h"
#include "tool/control/supervise/oom.h"
#include "tool/control/supervise/pace.h"
#include "tool/control/supervise/start_failures.h"
#include "tool/control/supervise/strays.h"
#include "tool/control/supervise/throws.h"
#include "tool/control/supervise/traits.h"
#include "tool/control/supervise/wait_hints.h"

// When a report is shown, by how the whole command ends.
enum relevance { ALWAYS_SHOWN, SHOWN_ON_FAILURE, SHOWN_IF_UNEXPLAINED };

struct held_report {
    struct report_process *process;
    enum relevance relevance;
};

// What to examine: a recorded moment, or else the present.
struct moment {
    const struct fault_record *record;
    bool without_data; // of the record's image
    struct fault fault;
    bool is_panic;
    const char *panic_message;
};

struct examined {
    const struct report_process *report;
    int tid;
    struct moment moment;
};

enum side_effect {
    EFFECT_LATE_WAIT = 1,
    EFFECT_BROKEN_WAIT = 2,
    EFFECT_LATE_TRACER = 4,
    EFFECT_LET_GO = 8
};

// What is known of processes that SIGTERM ended.
struct termination {
    advice_list notes;
    size_t count;
    double seconds_spent;
    bool is_from_outside; // we got one ourselves
};

// See observer_unasked.c.
struct unasked_watch {
    struct observer observer;
    struct map sites;          // each file's signal_sites
    double spent, credited_at; // in stops
    bool has_withdrawn;        // from any process
};

struct tracing {
    struct arena *arena;  // the result's
    struct arena scratch; // lasts as long as the session
    const struct supervise_options *options;
    struct supervise_result *result;

    struct launch command;
    bool command_ended;
    bool command_judged; // or else it ended unseen
    bool killing;        // we are ending the tree, so that deaths are no news

    enum supervise_request request;
    double next_request_time;
    double start_time, next_look_time; // at what no event tells of
    bool holds_spare_error;
    unsigned side_effects; // that have been told of
    double wait_deadline;  // no restarted wait ends before it; 0 if there is none

    struct tree tree;
    struct relay relay;
    struct job_control job;
    struct strays strays;
    struct traits_cache traits;
    struct oom_watch oom;
    struct start_failures start_failures;
    struct throw_observer throws;
    struct pace pace;
    struct termination termination;
    struct wait_hints hints;
    struct guarding *guarding; // or NULL
    struct map panic_site_files;
    struct trap_remover trap_remover;

    struct observer *observers[OBSERVER_LIMIT], panic_observer, loader_observer;
    size_t observer_count;
    struct unasked_watch unasked;
    struct task *current; // whose stop is being answered; or NULL
    size_t unborn_count;  // of the tasks with a birth_deadline
    double excused_time;  // seconds that do not count toward the time-out

    VECTOR(struct held_report) findings;
    enum relevance latest_relevance;
    struct arena passing;        // see findings_are_passing
    struct examined examined[8]; // the latest, of which a verdict picks one
    size_t examined_count;
    int daemon_status; // see daemons.h
    size_t crash_count, kill_count, quick_kill_count, unreported_kills, deadlock_searches;
    advice_list advice_on_failure; // said only if the command fails with no crash to show
};

// Answers a stop that waitpid has told of, and resumes the task.
void session_at_stop(struct tracing *session, int tid, int stop);

// Adds a task whose first stop came before its parent's.
struct task *session_adopt(struct tracing *session, int tid);
