/* relay.h: takes the signals that the supervisor gets, and sends them on to the command.
 *
 * They are blocked and taken one at a time, so there are no races. A fault of our own is fatal
 * even so, since the kernel unblocks it. job_control.h decides which signals to send on. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

// The kernel's own set. Unlike sigset_t, it can hold the signals that glibc keeps for itself.
typedef uint64_t signal_mask;
#define SIGNAL_BIT(signal) ((signal_mask)1 << ((signal)-1))
#define EVERY_SIGNAL UINT64_MAX

// As sigprocmask. Returns the old mask.
signal_mask signal_mask_change(int how, signal_mask mask);

// Waits for one of them, at most `seconds`, which may be infinite. si_signo is 0 if none came.
siginfo_t signal_take(signal_mask mask, double seconds);

bool signal_is_pending(int signal);
bool signal_asks_to_end(int signal);

// A guess at whether a terminal sent it, to our whole process group.
bool signal_is_from_terminal(const siginfo_t *info);

struct relay {
    signal_mask taken, callers_mask;
    struct sigaction callers_child_action;
};

// In the foreground it takes every signal; otherwise SIGCHLD and those that ask us to end.
void relay_begin(struct relay *relay, bool foreground);

// Puts back the caller's signal state. The command calls it too, before its exec.
void relay_restore(const struct relay *relay);

// Drops what is pending, which was meant for a command that has now ended, and restores.
void relay_end(const struct relay *relay);

// As signal_take.
siginfo_t relay_wait(const struct relay *relay, double seconds);

// Sends it on, with its value if it has one. A negative `target` is a process group.
void relay_send(const siginfo_t *info, int target);

// For a command that is not traced: sends on all but the terminal's signals and our own.
void relay_pass_on(const siginfo_t *info, int command);

// Stops this process with that signal. False if the kernel would not, as in an orphaned group.
bool relay_stop(int signal);
