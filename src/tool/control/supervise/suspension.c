#include "tool/control/supervise/suspension.h"

#include "tool/control/supervise/release.h"
#include "tool/support/spawn.h"
#include "tool/target/dump/live_proc.h"

#include <sys/syscall.h>
#include <unistd.h>

static const double poll_seconds = 0.1; // nothing tells us when another's child ends

static void send_signal(int pidfd, int pid, int signal)
{
    if (pidfd >= 0)
        syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0);
    else
        kill(pid, signal);
}

static _Noreturn void guard(int channel, int pid, int signal)
{
    int pidfd = (int)syscall(SYS_pidfd_open, pid, 0); // since the id may pass to another process
    setsid();
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (stream != channel && stream != pidfd)
            close(stream);
    char dismissed;
    if (read(channel, &dismissed, 1) != 1) {
        send_signal(pidfd, pid, signal);
        send_signal(pidfd, pid, SIGCONT);
    }
    _exit(0);
}

void suspension_begin(struct suspension *suspension, const struct supervise_result *result)
{
    *suspension = (struct suspension){.guardian_channel = -1};
    relay_begin(&suspension->relay, true);
    if (fork_with_channel(&suspension->guardian_channel) == 0)
        guard(suspension->guardian_channel, result->suspended_pid, result->suspended_signal);
}

static void dismiss_guardian(struct suspension *suspension)
{
    if (suspension->guardian_channel >= 0 && write(suspension->guardian_channel, "", 1) >= 0)
        close(suspension->guardian_channel);
    suspension->guardian_channel = -1;
}

static bool is_gone(int pid)
{
    return proc_has_exited(pid) && proc_status_number(pid, "Threads") <= 1;
}

void suspension_wait(struct suspension *suspension, struct supervise_result *result)
{
    bool held = true;
    for (;;) {
        release_collect_children(result);
        if (held && is_gone(result->suspended_pid)) {
            dismiss_guardian(suspension);
            held = false;
        }
        if (!held && !result->still_running)
            break;
        siginfo_t info = relay_wait(&suspension->relay, poll_seconds);
        int signal = info.si_signo;
        if (signal == SIGTSTP) {
            relay_stop(signal);
        } else if (held && signal_asks_to_end(signal)) {
            kill(result->suspended_pid, result->suspended_signal);
            kill(result->suspended_pid, SIGCONT);
            dismiss_guardian(suspension);
            held = false;
        } else if (!held && signal && signal != SIGCHLD) {
            relay_pass_on(&info, result->pid);
        }
    }
    relay_end(&suspension->relay);
}
