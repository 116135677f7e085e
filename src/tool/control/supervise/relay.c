#include "tool/control/supervise/relay.h"

#include <math.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

static const double longest_wait = 1e6;

// SIGBUS alone is never blocked, so that resource_error.h can mend the read of a file that shrank.
static struct {
    struct sigaction callers_action;
    siginfo_t sent;
    atomic_bool was_sent;
} bus;

signal_mask signal_mask_change(int how, signal_mask mask)
{
    signal_mask old = 0;
    syscall(SYS_rt_sigprocmask, how, &mask, &old, sizeof mask);
    return old;
}

siginfo_t signal_take(signal_mask mask, double seconds)
{
    struct timespec limit = {0};
    if (seconds > 0) {
        seconds = seconds < longest_wait ? seconds : longest_wait;
        limit.tv_sec = (time_t)seconds;
        limit.tv_nsec = (long)((seconds - (double)limit.tv_sec) * 1e9);
    }
    siginfo_t info = {0};
    if (syscall(SYS_rt_sigtimedwait, &mask, &info, isinf(seconds) ? NULL : &limit, sizeof mask) < 0)
        return (siginfo_t){0};
    return info;
}

bool signal_is_pending(int signal)
{
    signal_mask pending = 0;
    syscall(SYS_rt_sigpending, &pending, sizeof pending);
    return pending & SIGNAL_BIT(signal);
}

bool signal_asks_to_end(int signal)
{
    return signal == SIGHUP || signal == SIGINT || signal == SIGQUIT || signal == SIGTERM;
}

static bool signal_stops(int signal)
{
    return signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

bool signal_is_from_terminal(const siginfo_t *info)
{
    int signal = info->si_signo;
    if (info->si_code != SI_KERNEL)
        return false;
    if (signal == SIGHUP || signal == SIGCONT) // a hang-up goes to the session's leader alone
        return getsid(0) != getpid();
    return signal == SIGINT || signal == SIGQUIT || signal == SIGWINCH || signal_stops(signal);
}

static bool is_ignored(int signal)
{
    struct sigaction action;
    return sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static void at_bus_error(int number, siginfo_t *info, void *context)
{
    if (info->si_code <= 0) {
        bus.sent = *info;
        bus.was_sent = true;
        kill(getpid(), SIGCHLD); // ends a wait that is about to begin
    } else if (bus.callers_action.sa_flags & SA_SIGINFO) {
        bus.callers_action.sa_sigaction(number, info, context);
    } else {
        signal(number, SIG_DFL); // the instruction faults again
    }
}

void relay_begin(struct relay *relay, bool foreground)
{
    relay->taken = foreground ? EVERY_SIGNAL : SIGNAL_BIT(SIGCHLD);
    for (int signal = 1; !foreground && signal < NSIG; signal++)
        if (signal_asks_to_end(signal) && !is_ignored(signal))
            relay->taken |= SIGNAL_BIT(signal);
    relay->callers_mask = signal_mask_change(SIG_BLOCK, relay->taken & ~SIGNAL_BIT(SIGBUS));
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &relay->callers_child_action);
    struct sigaction action = {.sa_sigaction = at_bus_error, .sa_flags = SA_SIGINFO | SA_RESTART};
    if (foreground)
        sigaction(SIGBUS, &action, &bus.callers_action);
}

void relay_restore(const struct relay *relay)
{
    if (relay->taken & SIGNAL_BIT(SIGBUS))
        sigaction(SIGBUS, &bus.callers_action, NULL);
    sigaction(SIGCHLD, &relay->callers_child_action, NULL);
    signal_mask_change(SIG_SETMASK, relay->callers_mask);
}

void relay_end(const struct relay *relay)
{
    while (relay_wait(relay, 0).si_signo) {
    }
    relay_restore(relay);
}

siginfo_t relay_wait(const struct relay *relay, double seconds)
{
    return atomic_exchange(&bus.was_sent, false) ? bus.sent : signal_take(relay->taken, seconds);
}

void relay_send(const siginfo_t *info, int target)
{
    bool has_value = info->si_code < 0 && info->si_code != SI_TKILL;
    // A full queue is the only reason to fail, and kill still gets the signal there.
    if (!has_value || syscall(SYS_rt_sigqueueinfo, target, info->si_signo, info) != 0)
        kill(target, info->si_signo);
}

void relay_pass_on(const siginfo_t *info, int command)
{
    bool is_own = info->si_code <= 0 && info->si_pid == getpid();
    if (!is_own && !signal_is_from_terminal(info))
        relay_send(info, command);
}

bool relay_stop(int signal)
{
    struct sigaction old;
    bool is_changed = sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, &old) == 0;
    raise(signal);
    signal_mask_change(SIG_SETMASK, signal_mask_change(SIG_UNBLOCK, SIGNAL_BIT(signal)));
    if (is_changed)
        sigaction(signal, &old, NULL);
    return signal_is_pending(SIGCONT);
}
