/* relay.h: the signals that the supervisor gets, and how they reach the command.
 *
 * They are blocked and taken one at a time, so there are no handlers and no races. The terminal's
 * signals reach the command by themselves; others are passed on. One sent to the whole process
 * group would then arrive twice, so the second copy is dropped as it is delivered. */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct relay_delivery {
    int sender;
    double time;
};

struct relay {
    sigset_t taken, callers_mask;
    struct sigaction callers_child_action;
    struct relay_delivery direct[NSIG]; // the latest of each that the command had from another
    int passed_on_from[NSIG];
    bool stop_wanted; // the user, or the command itself, has asked to suspend the job
};

void relay_begin(struct relay *relay, bool foreground);

// Puts back the caller's signal state. The command calls it too, before its exec.
void relay_restore(const struct relay *relay);

// Drops what is pending, which was meant for a command that has now ended, and restores.
void relay_end(const struct relay *relay);

// Waits for one signal, at most `seconds`, which may be infinite. si_signo is 0 if none came.
siginfo_t relay_wait(const struct relay *relay, double seconds);

// `from_within` says that one of the command's own processes sent it.
void relay_pass_on(struct relay *relay, const siginfo_t *info, int command, bool from_within);

// At the command's stop for a signal: false for a second copy.
bool relay_should_deliver(struct relay *relay, int command, int tid, int signal);

// Stops this process as the command has stopped, so that a shell sees the job stop.
void relay_stop_too(struct relay *relay, int signal);
