/* job_control.h: has the supervisor and its command pass for the command alone.
 *
 * Whoever started us takes our id for the command's. So a signal for us is sent on, and when the
 * command stops, we stop. The two share a process group, so a signal for that is not sent on.
 *
 * A command may make a group of its own, as timeout and shells do. Alone, that would be the group
 * with our id. So we then lead a group too, and the two act as one: they share their signals, and
 * the terminal goes to whichever needs it.
 *
 * A zeroed one does nothing, as a contained command needs. */
#pragma once

#include "tool/control/supervise/relay.h"
#include "tool/control/supervise/signal_monitor.h"

struct job_sender {
    int pid;
    uid_t uid;
};

struct job_control {
    int command;
    struct signal_monitor signal_monitor;
    int first_group;  // ours, at the start
    bool in_pipeline; // so that others in our group may want the terminal and its signals
    bool is_split;    // the command leads a group
    bool lent_terminal;

    int stop;        // the signal that holds the command in a stop, or 0
    double stop_due; // when to stop too, however busy its descendants are
    bool stop_is_shared;

    signal_mask sent_on;             // and not yet seen to arrive
    struct job_sender senders[NSIG]; // of the latest of each
};

// The relay has begun, in the foreground.
void job_control_begin(struct job_control *job, int command);
void job_control_end(struct job_control *job, bool command_ended);

// Nothing tells of a new group, so call it now and then, and when the command forks or execs.
void job_control_look(struct job_control *job);

// For each signal that we take. `from_within` says that one of the command's processes sent it.
void job_control_at_signal(struct job_control *job, const siginfo_t *info, bool from_within);

// At a traced thread's stop for a signal. False if the signal is only our doing.
bool job_control_should_deliver(struct job_control *job, int pid, int tid, int signal);

// The command has stopped, or with 0, has gone on or ended.
void job_control_note_stop(struct job_control *job, int signal);

// Stops us as the command has stopped. Returns when we are continued, or needed; see
// signal_monitor.h.
void job_control_stop_too(struct job_control *job, double deadline);
