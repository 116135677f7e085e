#include "tool/control/supervise/daemons.h"

#include "tool/control/supervise/findings.h"
#include "tool/control/supervise/release.h"
#include "tool/support/clock.h"
#include "tool/support/must.h"

#include <unistd.h>

static const double settle_timeout = 0.1; // seconds, for a daemon to get from its fork to setsid

void daemons_pass_on(struct tracing *session, const siginfo_t *info)
{
    int sender = info->si_code <= 0 ? info->si_pid : 0;
    if (sender == getpid() || tree_find_process(&session->tree, sender) ||
        (sender && sender == session->job.signal_monitor.pid) || info->si_signo == SIGWINCH ||
        info->si_signo == SIGTSTP)
        return;
    tree_for_each_process (process, &session->tree)
        if (!tree_parent(&session->tree, process->pid) &&
            !(signal_is_from_terminal(info) && getpgid(process->pid) == getpgrp()))
            relay_send(info, process->pid);
}

void daemons_at_end(struct tracing *session, const struct process *process, int status)
{
    if (session->options->follows_daemons && !session->daemon_status &&
        process->pid != session->command.pid && getsid(process->pid) != getsid(0) &&
        !tree_parent(&session->tree, process->pid))
        session->daemon_status = status;
}

static bool is_daemon(int pid, double deadline)
{
    for (;; usleep(1000)) {
        char state = proc_state(pid);
        int session = getsid(pid);
        if (session < 0 || session != getsid(0))
            return session >= 0 && !proc_has_exited(pid);
        if ((state != 'R' && state != 'D') || monotonic_seconds() > deadline)
            return false;
    }
}

void daemons_release(struct tracing *session)
{
    id_list left = {0};
    tree_for_each_process (process, &session->tree)
        must_push(&session->scratch, &left, process->pid);
    release_all(session);
    double deadline = monotonic_seconds() + settle_timeout;
    for (size_t i = left.count; session->command_ended && i-- > 0;) {
        if (is_daemon(left.items[i], deadline)) {
            session->result->daemon = findings_name(session, left.items[i]);
            return;
        }
    }
}
