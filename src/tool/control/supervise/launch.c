#include "tool/control/supervise/launch.h"

#include "engine/base/file.h"
#include "engine/base/writer.h"
#include "tool/control/supervise/observers.h"
#include "tool/support/must.h"
#include "tool/support/shell_status.h"
#include "tool/support/spawn.h"
#include "tool/target/dump/live_proc.h"
#include "tool/target/dump/live_thread.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STREAMS = 3 };

struct failure_message {
    int code;
    bool in_exec;
    char program[PATH_LIMIT];
};

static bool take_streams(const int *streams)
{
    int copies[STREAMS]; // first out of the way, since they may be among the three themselves
    for (int i = 0; i < STREAMS; i++)
        if (streams[i] >= 0 && (copies[i] = fcntl(streams[i], F_DUPFD_CLOEXEC, STREAMS)) < 0)
            return false;
    for (int i = 0; i < STREAMS; i++)
        if (streams[i] >= 0 && dup2(copies[i], i) < 0)
            return false;
    return true;
}

void launch_forbid_cores(void)
{
    struct rlimit core;
    if (getrlimit(RLIMIT_CORE, &core) == 0)
        setrlimit(RLIMIT_CORE, &(struct rlimit){.rlim_max = core.rlim_max});
}

static bool set_up(const struct supervise_options *options)
{
    if (options->mode == SUPERVISE_CONTAINED) // it may be let go, and must still not outlive us
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (options->forbids_cores)
        launch_forbid_cores();
    if (options->environment)
        environ = (char **)options->environment;
    return (!options->folder || chdir(options->folder) == 0) &&
           (!options->streams || take_streams(options->streams));
}

static bool looks_like_text(const char *path)
{
    char start[80];
    int fd = file_open(NULL, path, NULL);
    if (fd < 0)
        return false;
    size_t size = file_read_at(fd, 0, start, sizeof start);
    close(fd);
    return !memchr(start, '\0', size);
}

// As a shell does, runs a text file with no #! line as a script. Returns the errno.
static int exec_file(const char *path, char *const *argv)
{
    execv(path, argv);
    int code = errno;
    if (code == ENOEXEC && looks_like_text(path))
        execvp(path, argv);
    return code;
}

// Tries one place. Returns whether the search should go on.
static bool try_file(const char *path, char *const *argv, struct failure_message *failure)
{
    int code = exec_file(path, argv);
    if (access(path, F_OK) == 0 && !failure->program[0]) {
        failure->code = code;
        buffer_printf(failure->program, sizeof failure->program, "%s", path);
    } else if (!failure->program[0] && strchr(argv[0], '/')) {
        failure->code = code;
    }
    return code == ENOENT || code == ENOTDIR || code == EACCES || code == ELOOP;
}

static void exec_command(char *const *argv, struct failure_message *failure)
{
    failure->in_exec = true;
    failure->code = ENOENT;
    if (strchr(argv[0], '/')) {
        try_file(argv[0], argv, failure);
        return;
    }
    const char *folders = getenv("PATH");
    for (folders = folders ? folders : "/bin:/usr/bin"; *argv[0]; folders++) {
        int length = (int)strcspn(folders, ":");
        char path[PATH_LIMIT];
        if (buffer_printf(path, sizeof path, "%.*s%s/%s", length, folders, length ? "" : ".",
                          argv[0]) &&
            !try_file(path, argv, failure))
            return;
        folders += length;
        if (!*folders)
            return;
    }
}

static _Noreturn void become_command(const struct tracing *session, int channel)
{
    const struct supervise_options *options = session->options;
    char go;
    if (read(channel, &go, 1) != 1) // the supervisor could not trace us, or died
        _exit(EXIT_CANNOT_RUN);
    channel = fcntl(channel, F_DUPFD_CLOEXEC, STREAMS);
    relay_restore(&session->relay);
    OBSERVERS_TELL(session, before_launch);
    struct failure_message failure = {0};
    if (set_up(options))
        exec_command(options->argv, &failure);
    else
        failure.code = errno;
    send(channel, &failure, sizeof failure, MSG_NOSIGNAL);
    _exit(failure.code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static bool seize(int pid, const struct supervise_options *options, struct error *err)
{
    long flags = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                 PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD;
    if (options->mode == SUPERVISE_CONTAINED) {
        setpgid(pid, pid);
        flags |= PTRACE_O_EXITKILL;
    }
    if (live_request(PTRACE_SEIZE, pid, flags) == 0)
        return true;
    struct error reason;
    proc_explain_denial(pid, errno, &reason);
    return FAIL(err, "cannot-trace-command", "cannot trace {program:file}: {cause:message}",
                options->argv[0], reason.cause);
}

static bool fail_to_start(const char *name, struct error *err)
{
    if (errno != EAGAIN)
        return FAIL_ERRNO(err, errno, "cannot-start-command", "cannot start {program:file}", name);
    return FAIL(err, "process-limit-reached",
                "cannot start {program:file}: there are too many processes (see ulimit -u)", name);
}

bool launch_start(struct tracing *session, struct error *err)
{
    const struct supervise_options *options = session->options;
    struct launch *launch = &session->command;
    launch->pid = fork_with_channel(&launch->channel);
    if (launch->pid < 0)
        return fail_to_start(options->argv[0], err);
    if (launch->pid == 0)
        become_command(session, launch->channel);
    if (seize(launch->pid, options, err)) {
        send(launch->channel, "", 1, MSG_NOSIGNAL);
        return true;
    }
    close(launch->channel);
    waitpid(launch->pid, NULL, 0);
    return false;
}

struct launch_failure launch_finish(struct arena *arena, struct launch *launch)
{
    struct failure_message message;
    bool failed = recv(launch->channel, &message, sizeof message, MSG_DONTWAIT) == sizeof message;
    close(launch->channel);
    if (!failed)
        return (struct launch_failure){0};
    return (struct launch_failure){
        .code = message.code,
        .in_exec = message.in_exec,
        .program = message.program[0] ? must(arena_strdup(arena, message.program)) : NULL,
    };
}
