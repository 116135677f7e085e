#include "tool/control/container/untraced.h"

#include "tool/control/supervise/launch.h"
#include "tool/control/supervise/relay.h"
#include "tool/control/supervise/release.h"
#include "tool/support/say.h"
#include "tool/support/shell_status.h"
#include "tool/target/dump/live_proc.h"
#include "tool/target/dump/live_thread.h"

#include <errno.h>
#include <math.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

bool ptrace_is_fatal(void)
{
    int status = 0;
    int pid = proc_status_number(getpid(), "Seccomp") ? fork() : -1;
    if (pid == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        ptrace(PTRACE_CONT, getpid(), NULL, NULL);
        _exit(0);
    }
    return pid > 0 && waitpid(pid, &status, 0) == pid && WIFSIGNALED(status);
}

static void heed(enum supervise_request request, struct supervise_result *result)
{
    result->timed_out |= request == REQUEST_TIME_UP;
    if (request == REQUEST_TIME_UP || request == REQUEST_END)
        kill(result->pid, SIGKILL);
}

static void serve(struct relay *relay, struct supervise_delegate *delegate,
                  struct supervise_result *result)
{
    for (;;) {
        release_collect_children(result);
        enum supervise_request request = delegate ? delegate->request(delegate) : REQUEST_NONE;
        if (!result->still_running || request == REQUEST_LET_GO)
            return;
        heed(request, result);
        siginfo_t info = relay_wait(relay, delegate ? SUPERVISE_REQUEST_INTERVAL : INFINITY);
        if (info.si_signo && info.si_signo != SIGCHLD)
            relay_pass_on(&info, result->pid);
    }
}

void become_command(const struct supervise_options *options)
{
    if (options->forbids_cores)
        launch_forbid_cores();
    execvp(options->argv[0], options->argv);
    int code = errno;
    say("cannot run %s in the container: %s", options->argv[0], strerror(code));
    _exit(code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

void untraced_run(const struct supervise_options *options, struct supervise_result *result)
{
    struct relay relay = {0};
    relay_begin(&relay, true);
    *result = (struct supervise_result){.pid = fork(), .still_running = true};
    if (result->pid <= 0) { // with no room for a second process, the command takes our place
        relay_restore(&relay);
        become_command(options);
    }
    serve(&relay, options->delegate, result);
    relay_end(&relay);
}

void untraced_await(struct supervise_result *result)
{
    struct relay relay = {0};
    relay_begin(&relay, true);
    serve(&relay, NULL, result);
    relay_end(&relay);
}
