/* signal_monitor.h: a small child in our process group, which does what we cannot do for ourselves.
 *
 * A signal does not say whether it was sent to us or to our whole group, the command included. The
 * monitor blocks every signal, so it holds a copy of just those that went to the group. The kernel
 * signals a group's newest member first, so that copy is there by the time we have ours.
 *
 * It also outlives our being stopped, and dies with our group. It ends when we do. */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct signal_monitor {
    int pid; // 0 if there is none, and then the functions do what they can without
    int channel;
};

// Call it with all signals blocked.
void signal_monitor_start(struct signal_monitor *monitor);
void signal_monitor_end(struct signal_monitor *monitor);

// Whether a signal that we have just taken went to the whole group. Ask once for each.
bool signal_monitor_saw(struct signal_monitor *monitor, const siginfo_t *info);

// From now on, a SIGKILL for our group also kills the group with this id, should there be one.
void signal_monitor_tie(struct signal_monitor *monitor, int group);

// Call them around a stop of ours. In between, it continues us if a child or a traced thread
// needs an answer, or at the deadline, which is in monotonic_seconds().
void signal_monitor_begin_watch(struct signal_monitor *monitor, double deadline);
void signal_monitor_end_watch(struct signal_monitor *monitor);
