#include "tool/control/supervise/suspension.h"

#include "tool/target/dump/live_proc.h"
#include "tool/target/dump/live_thread.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static const double poll_seconds = 0.1; // nothing tells us when another's child ends

static void send_signal(int pidfd, int pid, int signal)
{
    if (pidfd >= 0)
        syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0);
    else
        kill(pid, signal);
}

static _Noreturn void guard(int pipe, int pid, int signal)
{
    int pidfd = (int)syscall(SYS_pidfd_open, pid, 0); // since the id may pass to another process
    setsid();
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (stream != pipe && stream != pidfd)
            close(stream);
    char dismissed;
    if (read(pipe, &dismissed, 1) != 1) {
        send_signal(pidfd, pid, signal);
        send_signal(pidfd, pid, SIGCONT);
    }
    _exit(0);
}

void suspension_begin(struct suspension *suspension, const struct supervise_result *result)
{
    int ends[2];
    *suspension = (struct suspension){.guardian_pipe = -1};
    relay_begin(&suspension->relay, true);
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    int guardian = fork();
    if (guardian == 0) {
        close(ends[1]);
        guard(ends[0], result->suspended_pid, result->suspended_signal);
    }
    close(ends[0]);
    suspension->guardian_pipe = ends[1];
}

static void dismiss_guardian(struct suspension *suspension)
{
    if (suspension->guardian_pipe >= 0 && write(suspension->guardian_pipe, "", 1) >= 0)
        close(suspension->guardian_pipe);
    suspension->guardian_pipe = -1;
}

static bool is_gone(int pid)
{
    return proc_has_exited(pid) && proc_status_number(pid, "Threads") <= 1;
}

// Also those that were exiting when they were let go, whose parents wait until we have seen it.
static void collect_children(struct supervise_result *result)
{
    for (int status, pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
        if (WIFSTOPPED(status)) {
            live_detach(pid, status >> 8);
        } else if (pid == result->pid) {
            result->wait_status = status;
            result->still_running = false;
        }
    }
}

void suspension_wait(struct suspension *suspension, struct supervise_result *result)
{
    bool held = true;
    for (;;) {
        collect_children(result);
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
        } else if (held && (signal == SIGINT || signal == SIGTERM || signal == SIGHUP ||
                            signal == SIGQUIT)) {
            kill(result->suspended_pid, result->suspended_signal);
            kill(result->suspended_pid, SIGCONT);
            dismiss_guardian(suspension);
            held = false;
        } else if (!held && signal && signal != SIGCHLD) {
            relay_pass_on(&suspension->relay, &info, result->pid, false);
        }
    }
    relay_end(&suspension->relay);
}
