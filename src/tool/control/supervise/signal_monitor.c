#include "tool/control/supervise/signal_monitor.h"

#include "engine/base/macros.h"
#include "tool/control/supervise/relay.h"
#include "tool/support/clock.h"
#include "tool/support/spawn.h"
#include "tool/target/dump/live_proc.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FIRST_POLL_MS = 5, LONGEST_POLL_MS = 200, ANSWER_POLL_MS = 20 };

// In seconds. A service manager signals each process in turn, which is as good as the group.
static const double sweep_timeout = 0.01;
static const double copy_lifetime = 1; // of one that we never ask about

struct monitor_request {
    enum { ASK, TIE, BEGIN_WATCH, END_WATCH } kind;
    int signal, code, sender; // for ASK
    int group;                // for TIE
    double deadline;          // for BEGIN_WATCH
};

struct copy {
    siginfo_t info;
    double time; // when it was taken; 0 for none
};

// A copy from another sender is kept, since a real-time signal may be queued behind this one.
static bool take_copy(struct copy *copy, const struct monitor_request *request)
{
    if (monotonic_seconds() - copy->time > copy_lifetime || request->signal < __SIGRTMIN) {
        double timeout = signal_asks_to_end(request->signal) ? sweep_timeout : 0;
        copy->info = signal_take(SIGNAL_BIT(request->signal), timeout);
        copy->time = copy->info.si_signo ? monotonic_seconds() : 0;
    }
    if (!copy->time || copy->info.si_code != request->code || copy->info.si_pid != request->sender)
        return false;
    copy->time = 0;
    return true;
}

// When one end of a pipe closes, the kernel signals the owner of the other.
static void tie(int ends[2], int group)
{
    if (ends[0] >= 0 || pipe(ends) != 0)
        return;
    for (int i = 0; i < 2; i++) {
        fcntl(ends[i], F_SETOWN, -group);
        fcntl(ends[i], F_SETSIG, SIGKILL);
        fcntl(ends[i], F_SETFL, O_ASYNC);
    }
}

static void keep_watch(int channel, int supervisor, double deadline)
{
    struct pollfd request = {.fd = channel, .events = POLLIN};
    for (int pause = FIRST_POLL_MS; poll(&request, 1, pause) == 0;) {
        if (monotonic_seconds() > deadline || proc_status_has_signal(supervisor, "ShdPnd", SIGCHLD))
            kill(supervisor, SIGCONT);
        pause = (int)min_u64(pause + FIRST_POLL_MS, LONGEST_POLL_MS);
    }
}

// A signal that is aimed at inquest by its name or its arguments must miss the monitor.
static void change_name(void)
{
    static const char name[] = "group-witness";
    prctl(PR_SET_NAME, name);
    SCRATCH_ARENA(scratch);
    struct bytes words = proc_read(&scratch, getpid(), "cmdline");
    if (words.size < sizeof name || strcmp((const char *)words.data, program_invocation_name) != 0)
        return;
    memset(program_invocation_name, 0, words.size);
    memcpy(program_invocation_name, name, sizeof name);
}

static _Noreturn void serve(int socket, int supervisor)
{
    const int channel = 0;
    static struct copy copies[NSIG];
    int ends[2] = {-1, -1};
    signal_mask_change(SIG_SETMASK, EVERY_SIGNAL);
    dup2(socket, channel);
    closefrom(channel + 1);
    change_name();
    for (struct monitor_request request;
         recv(channel, &request, sizeof request, 0) == sizeof request;) {
        if (request.kind == ASK)
            send(channel, &(bool){take_copy(&copies[request.signal], &request)}, 1, MSG_NOSIGNAL);
        else if (request.kind == TIE)
            tie(ends, request.group);
        else if (request.kind == BEGIN_WATCH)
            keep_watch(channel, supervisor, request.deadline);
    }
    for (int i = 0; i < 2; i++)
        fcntl(ends[i], F_SETFL, 0);
    _exit(0);
}

void signal_monitor_start(struct signal_monitor *monitor)
{
    int supervisor = getpid(), pid = fork_with_channel(&monitor->channel);
    if (pid == 0)
        serve(monitor->channel, supervisor);
    monitor->pid = pid > 0 ? pid : 0;
}

static bool tell(const struct signal_monitor *monitor, struct monitor_request request)
{
    return monitor->pid &&
           send(monitor->channel, &request, sizeof request, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

// SIGSTOP for the group stops it too, and SIGCONT may then come for us alone.
static bool await_answer(const struct signal_monitor *monitor, bool *answer)
{
    struct pollfd ready = {.fd = monitor->channel, .events = POLLIN};
    while (poll(&ready, 1, ANSWER_POLL_MS) <= 0)
        if (proc_is_stopped(monitor->pid))
            kill(monitor->pid, SIGCONT);
    return recv(monitor->channel, answer, 1, 0) == 1;
}

void signal_monitor_end(struct signal_monitor *monitor)
{
    if (!monitor->pid)
        return;
    shutdown(monitor->channel, SHUT_WR);
    await_answer(monitor, &(bool){false});
    close(monitor->channel);
    waitpid(monitor->pid, NULL, 0);
    monitor->pid = 0;
}

bool signal_monitor_saw(struct signal_monitor *monitor, const siginfo_t *info)
{
    if (info->si_code < 0) // such calls cannot name a group
        return false;
    struct monitor_request request = {
        .kind = ASK, .signal = info->si_signo, .code = info->si_code, .sender = info->si_pid};
    bool saw;
    return tell(monitor, request) && await_answer(monitor, &saw) ? saw
                                                                 : signal_is_from_terminal(info);
}

void signal_monitor_tie(struct signal_monitor *monitor, int group)
{
    tell(monitor, (struct monitor_request){.kind = TIE, .group = group});
}

void signal_monitor_begin_watch(struct signal_monitor *monitor, double deadline)
{
    tell(monitor, (struct monitor_request){.kind = BEGIN_WATCH, .deadline = deadline});
}

void signal_monitor_end_watch(struct signal_monitor *monitor)
{
    tell(monitor, (struct monitor_request){.kind = END_WATCH});
}
