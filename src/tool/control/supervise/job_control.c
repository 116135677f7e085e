#include "tool/control/supervise/job_control.h"

#include "tool/support/clock.h"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <unistd.h>

static const double stop_delay = 0.5; // seconds

static bool is_pipe(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

// Whether `to` has the terminal afterwards.
static bool move_terminal(int from, int to)
{
    int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (terminal < 0)
        return false;
    int owner = tcgetpgrp(terminal);
    bool has_it = owner == to || (owner == from && tcsetpgrp(terminal, to) == 0);
    close(terminal);
    return has_it;
}

// Otherwise the command would have left the terminal's group when it made its own.
static bool led_from_start(const struct job_control *job)
{
    return job->first_group == getpid();
}

static bool lend_terminal(struct job_control *job)
{
    bool has_it = job->is_split && led_from_start(job) && move_terminal(getpid(), job->command);
    job->lent_terminal |= has_it;
    return has_it;
}

static bool take_terminal_back(const struct job_control *job)
{
    return led_from_start(job) && move_terminal(job->command, getpid());
}

void job_control_begin(struct job_control *job, int command)
{
    *job = (struct job_control){
        .command = command,
        .first_group = getpgrp(),
        .in_pipeline = is_pipe(STDOUT_FILENO) || is_pipe(STDERR_FILENO),
    };
    signal_monitor_start(&job->signal_monitor);
    if (led_from_start(job))
        signal_monitor_tie(&job->signal_monitor, command);
}

void job_control_end(struct job_control *job, bool command_ended)
{
    if (!job->command)
        return;
    signal_monitor_end(&job->signal_monitor);
    if (job->lent_terminal || command_ended)
        take_terminal_back(job);
    if (getpgrp() != job->first_group) // the report may go to the terminal
        setpgid(0, job->first_group);
    job->command = job->stop = 0;
}

void job_control_look(struct job_control *job)
{
    int group = job->command ? getpgid(job->command) : -1;
    if (group < 0)
        return;
    job->is_split = group == job->command;
    if (job->is_split && getpgrp() != getpid() && setpgid(0, 0) == 0 && job->signal_monitor.pid) {
        setpgid(job->signal_monitor.pid, getpid());
        signal_monitor_tie(&job->signal_monitor, job->command);
    }
    if (!job->in_pipeline)
        lend_terminal(job);
}

static bool wants_terminal(int signal)
{
    return signal == SIGTTIN || signal == SIGTTOU;
}

static void send_on(struct job_control *job, const siginfo_t *info, int target)
{
    job->sent_on |= SIGNAL_BIT(info->si_signo);
    job->senders[info->si_signo] = (struct job_sender){info->si_pid, info->si_uid};
    relay_send(info, target);
}

static void at_group_signal(struct job_control *job, const siginfo_t *info)
{
    if (getpgrp() != getpid()) // the command has its own copy, or has left the group
        return;
    job_control_look(job);
    if (!job->is_split)
        return;
    // Alone, setsid would have forked, so that the shell had its terminal back and no job to hang
    // up.
    bool has_left = led_from_start(job) && getsid(job->command) != getsid(0);
    if (wants_terminal(info->si_signo) && info->si_code == SI_KERNEL && take_terminal_back(job))
        kill(0, SIGCONT);
    else if (has_left && info->si_signo == SIGTSTP) // which its orphaned group would ignore
        kill(-job->command, SIGSTOP);
    else if (!has_left || info->si_signo != SIGHUP)
        send_on(job, info, -job->command);
}

// Two of a kind may have merged in the monitor and not here. Alone, they could have merged too.
static void drop_repeat(struct job_control *job, const siginfo_t *info)
{
    if (info->si_signo >= __SIGRTMIN || info->si_signo == SIGCHLD)
        return;
    siginfo_t next = signal_take(SIGNAL_BIT(info->si_signo), 0);
    if (next.si_signo && !signal_monitor_saw(&job->signal_monitor, &next) &&
        next.si_pid != info->si_pid)
        send_on(job, &next, job->command);
}

void job_control_at_signal(struct job_control *job, const siginfo_t *info, bool from_within)
{
    if (!job->command)
        return;
    int signal = info->si_signo, sender = info->si_code <= 0 ? info->si_pid : 0;
    bool to_group = signal_monitor_saw(&job->signal_monitor, info);
    if (sender == getpid() || (sender && sender == job->signal_monitor.pid) ||
        (signal == SIGXCPU && info->si_code == SI_KERNEL)) // the command has a limit of its own
        return;
    if (signal == SIGCONT)
        job->stop = 0;
    if (to_group) {
        drop_repeat(job, info);
        at_group_signal(job, info);
    } else if (!from_within) {
        send_on(job, info, job->command);
    } else if (sender == job->command && getppid() > 1) { // it takes us for its parent
        relay_send(info, getppid());
    }
}

static bool is_from_keys_or_window(int signal)
{
    return signal == SIGINT || signal == SIGQUIT || signal == SIGWINCH;
}

bool job_control_should_deliver(struct job_control *job, int pid, int tid, int signal)
{
    bool is_command = pid == job->command && signal < NSIG;
    bool was_sent_on = is_command && job->sent_on & SIGNAL_BIT(signal);
    bool may_be_shared = is_command && job->in_pipeline && is_from_keys_or_window(signal);
    siginfo_t info;
    if (!job->command || !(was_sent_on || may_be_shared || wants_terminal(signal)) ||
        ptrace(PTRACE_GETSIGINFO, tid, NULL, &info) != 0)
        return true;
    if (was_sent_on && info.si_code == SI_USER && info.si_pid == getpid()) {
        info.si_pid = job->senders[signal].pid;
        info.si_uid = job->senders[signal].uid;
        info.si_code = info.si_pid ? SI_USER : SI_KERNEL;
        ptrace(PTRACE_SETSIGINFO, tid, NULL, &info);
        if (signal < __SIGRTMIN)
            job->sent_on &= ~SIGNAL_BIT(signal);
        return true;
    }
    if (info.si_code != SI_KERNEL || getpgid(pid) != job->command)
        return true;
    job_control_look(job);
    if (may_be_shared && led_from_start(job))
        kill(0, signal);
    return !wants_terminal(signal) || !lend_terminal(job); // the call is then made again
}

void job_control_note_stop(struct job_control *job, int signal)
{
    if (!job->command || signal == job->stop)
        return;
    job->stop = signal;
    job->stop_due = monotonic_seconds() + stop_delay;
    job->stop_is_shared = false;
}

void job_control_stop_too(struct job_control *job, double deadline)
{
    int signal = job->stop;
    job_control_look(job);
    int target = job->is_split ? -job->command : job->command;
    if (wants_terminal(signal) && lend_terminal(job)) { // it was not traced, or we would have known
        job->stop = 0;
        kill(target, SIGCONT);
        return;
    }
    if (job->is_split && job->in_pipeline && !job->stop_is_shared && signal != SIGSTOP)
        kill(0, signal);
    job->stop_is_shared = true;
    signal_monitor_begin_watch(&job->signal_monitor, deadline);
    bool stopped = relay_stop(signal);
    signal_monitor_end_watch(&job->signal_monitor);
    job->stop_due = monotonic_seconds() + stop_delay;
    if (stopped)
        return;
    job->stop = 0;
    if (signal != SIGSTOP && job->is_split) // alone, it would have been in our orphaned group
        kill(target, SIGCONT);
}
