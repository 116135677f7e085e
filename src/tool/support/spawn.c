#include "tool/support/spawn.h"

#include "tool/support/shell_status.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

// posix_spawn cannot ask for a signal at the parent's death.
static int start_tied(const struct spawn *spawn, const sigset_t *mask, pid_t *pid)
{
    if ((*pid = fork()) != 0)
        return *pid < 0 ? errno : 0;
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    sigprocmask(SIG_SETMASK, mask, NULL);
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(spawn->streams[fd] == NO_STREAM ? nothing : spawn->streams[fd], fd);
    execvp(spawn->program ? spawn->program : spawn->argv[0], (char *const *)spawn->argv);
    _exit(EXIT_CANNOT_RUN);
}

int spawn_start(const struct spawn *spawn, pid_t *pid)
{
    sigset_t none;
    sigemptyset(&none);
    if (spawn->ends_with_us)
        return start_tied(spawn, &none, pid);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (spawn->streams[fd] == NO_STREAM)
            posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
        else
            posix_spawn_file_actions_adddup2(&actions, spawn->streams[fd], fd);
    }
    if (spawn->folder)
        posix_spawn_file_actions_addchdir_np(&actions, spawn->folder);

    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, spawn->has_own_group
                                              ? POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP
                                              : POSIX_SPAWN_SETSIGMASK);

    char *const *argv = (char *const *)spawn->argv;
    char *const *environment = spawn->environment ? (char *const *)spawn->environment : environ;
    int code = spawn->program
                   ? posix_spawn(pid, spawn->program, &actions, &attributes, argv, environment)
                   : posix_spawnp(pid, argv[0], &actions, &attributes, argv, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return code;
}

bool spawn_wait(pid_t pid)
{
    int status = -1;
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return status == 0;
}

pid_t fork_with_channel(int *channel)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    pid_t pid = fork();
    close(ends[pid != 0]);
    if (pid < 0)
        close(ends[0]);
    else
        *channel = ends[pid == 0];
    return pid;
}
