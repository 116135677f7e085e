#include "tool/supervise/relay.h"

#include "engine/base/macros.h"
#include "tool/support/clock.h"

#include <fcntl.h>
#include <math.h>
#include <sys/ptrace.h>
#include <unistd.h>

static const double same_sending = 1; // seconds within which two copies count as one
static const double longest_wait = 1e6;

static const int ending_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
static const int passed_signals[] = {SIGUSR1, SIGUSR2,  SIGALRM, SIGVTALRM, SIGPROF,
                                     SIGPWR,  SIGWINCH, SIGTSTP, SIGTTIN,   SIGTTOU,
                                     SIGCONT, SIGABRT,  SIGXCPU};

static bool is_ignored(int signal)
{
    struct sigaction action;
    return sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

void relay_begin(struct relay *relay, bool foreground)
{
    sigemptyset(&relay->taken);
    sigaddset(&relay->taken, SIGCHLD);
    for (size_t i = 0; i < COUNT(ending_signals); i++)
        if (foreground || !is_ignored(ending_signals[i]))
            sigaddset(&relay->taken, ending_signals[i]);
    for (size_t i = 0; foreground && i < COUNT(passed_signals); i++)
        sigaddset(&relay->taken, passed_signals[i]);
    for (int signal = SIGRTMIN; foreground && signal <= SIGRTMAX; signal++)
        sigaddset(&relay->taken, signal);
    sigprocmask(SIG_BLOCK, &relay->taken, &relay->callers_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &relay->callers_child_action);
}

void relay_restore(const struct relay *relay)
{
    sigaction(SIGCHLD, &relay->callers_child_action, NULL);
    sigprocmask(SIG_SETMASK, &relay->callers_mask, NULL);
}

void relay_end(const struct relay *relay)
{
    while (relay_wait(relay, 0).si_signo) {
    }
    relay_restore(relay);
}

siginfo_t relay_wait(const struct relay *relay, double seconds)
{
    struct timespec limit = {0};
    if (seconds > 0) {
        seconds = seconds < longest_wait ? seconds : longest_wait;
        limit.tv_sec = (time_t)seconds;
        limit.tv_nsec = (long)((seconds - (double)limit.tv_sec) * 1e9);
    }
    siginfo_t info;
    if (sigtimedwait(&relay->taken, &info, isinf(seconds) ? NULL : &limit) < 0)
        return (siginfo_t){0};
    return info;
}

static bool is_stop_signal(int signal)
{
    return signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

static bool comes_from_terminal(const siginfo_t *info)
{
    int signal = info->si_signo;
    if (info->si_code != SI_KERNEL)
        return false;
    if (signal == SIGHUP || signal == SIGCONT) // a hang-up goes to the session's leader alone
        return getsid(0) != getpid();
    return signal == SIGINT || signal == SIGQUIT || signal == SIGWINCH || is_stop_signal(signal);
}

void relay_pass_on(struct relay *relay, const siginfo_t *info, int command, bool from_within)
{
    int signal = info->si_signo;
    if (is_stop_signal(signal) || signal == SIGCONT)
        relay->stop_wanted = signal != SIGCONT;
    if (from_within || comes_from_terminal(info))
        return;
    relay->passed_on_from[signal] = info->si_pid;
    if (info->si_code == SI_QUEUE)
        sigqueue(command, signal, info->si_value);
    else
        kill(command, signal);
}

static bool owns_terminal(void)
{
    int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (terminal < 0)
        return false;
    bool owns = tcgetpgrp(terminal) == getpgrp();
    close(terminal);
    return owns;
}

bool relay_should_deliver(struct relay *relay, int command, int tid, int signal)
{
    siginfo_t info;
    if (signal == SIGCHLD || signal >= NSIG || ptrace(PTRACE_GETSIGINFO, tid, NULL, &info) != 0 ||
        info.si_code > 0)
        return true;
    if (is_stop_signal(signal) && info.si_pid == command && owns_terminal())
        relay->stop_wanted = true;
    struct relay_delivery *direct = &relay->direct[signal];
    if (info.si_pid != getpid()) {
        *direct = (struct relay_delivery){info.si_pid, monotonic_seconds()};
        return true;
    }
    bool is_copy = direct->time > 0 && direct->sender == relay->passed_on_from[signal] &&
                   monotonic_seconds() - direct->time < same_sending;
    *direct = (struct relay_delivery){0};
    return !is_copy;
}

void relay_stop_too(struct relay *relay, int signal)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, signal);
    relay->stop_wanted = false;
    raise(signal);
    sigprocmask(SIG_UNBLOCK, &one, NULL); // stops here
    sigprocmask(SIG_BLOCK, &one, NULL);
}
