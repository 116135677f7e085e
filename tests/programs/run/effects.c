// Programs that would notice a careless supervisor. The first argument names one.
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static void *volatile kept;

static int ids(char **arguments)
{
    char name[16];
    prctl(PR_GET_NAME, name);
    printf("%s %d %s %s\n", name, (int)geteuid(), arguments[0], getenv("WORD"));
    return 0;
}

static int leak(char **arguments)
{
    for (int i = 0; i < 10; i++)
        kept = malloc(100);
    return 0;
}

// Prints how often it had to wait in 10,000 calls that never do, as it would for a tracer.
static int count_stops(char **arguments)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    long before = usage.ru_nvcsw;
    for (int i = 0; i < 10000; i++)
        getrusage(RUSAGE_SELF, &usage);
    dprintf(STDOUT_FILENO, "%ld\n", usage.ru_nvcsw - before);
    return getchar() == EOF && leak(arguments);
}

// The ignored signal comes just as the handler has returned.
static void leave_one_pending(int signal)
{
    raise(SIGURG);
}

// A child sends SIGWINCH again and again, which is ignored unless there is an argument. With
// "aside", its handler has a stack of its own.
static int wait_through_signals(char **arguments)
{
    struct epoll_event event;
    int parent = getpid();
    static char stack[64 << 10];
    struct sigaction action = {.sa_handler = leave_one_pending, .sa_flags = SA_ONSTACK};
    sigfillset(&action.sa_mask);
    if (arguments[0] && strcmp(arguments[0], "aside") == 0)
        sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    if (arguments[0])
        sigaction(SIGWINCH, &action, NULL);
    if (fork() == 0) {
        while (getppid() == parent && kill(parent, SIGWINCH) == 0)
            usleep(5000);
        _exit(0);
    }
    int result = epoll_wait(epoll_create1(0), &event, 1, arguments[0] ? -1 : 100);
    puts(result < 0 ? strerror(errno) : "timed out");
    return 0;
}

// The same signals come during a read from a socket that has a time-out.
static int read_through_signals(char **arguments)
{
    int ends[2], parent = getpid();
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){1, 0}, sizeof(struct timeval));
    if (fork() == 0) {
        while (getppid() == parent && kill(parent, SIGWINCH) == 0)
            usleep(5000);
        _exit(0);
    }
    puts(read(ends[0], &(char){0}, 1) < 0 ? strerror(errno) : "read");
    return 1;
}

// A child ends during a read from one of two such sockets. The other has a byte ready.
static int read_through_childs_end(char **arguments)
{
    int ends[2];
    char state = 0, path[32];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    for (int i = 0; i < 2; i++)
        setsockopt(ends[i], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 500000},
                   sizeof(struct timeval));
    snprintf(path, sizeof path, "/proc/%d/stat", (int)getpid());
    if (write(ends[1], "", 1) == 1 && fork() == 0) {
        for (FILE *file; state != 'S' && (file = fopen(path, "r")); fclose(file))
            if (fscanf(file, "%*d %*s %c", &state) != 1)
                _exit(1);
        _exit(0);
    }
    puts(read(ends[1], &state, 1) < 0 ? strerror(errno) : "read");
    return 0;
}

// One wait, again and again. A handled signal must end it, however soon after an ignored one it
// comes, and in between it must time out through ignored ones.
static int wait_by_turns(char **arguments)
{
    int orders[2], parent = getpid(), wrong = 0;
    sigset_t none, handled;
    sigemptyset(&none);
    sigemptyset(&handled);
    sigaddset(&handled, SIGUSR1);
    sigprocmask(SIG_BLOCK, &handled, NULL);
    signal(SIGUSR1, leave_one_pending);
    socketpair(AF_UNIX, SOCK_STREAM, 0, orders);
    if (fork() == 0) {
        close(orders[0]);
        for (char turn; read(orders[1], &turn, 1) == 1;) {
            usleep(1000);
            kill(parent, SIGWINCH);
            for (volatile int delay = 0; delay < turn * 500; delay++)
                continue;
            kill(parent, turn % 2 ? SIGWINCH : SIGUSR1);
        }
        _exit(0);
    }
    int epoll = epoll_create1(0);
    for (char turn = 0; turn < 60 && write(orders[0], &turn, 1) == 1; turn++) {
        int result = epoll_pwait(epoll, &(struct epoll_event){0}, 1, turn % 2 ? 10 : 5000, &none);
        wrong += turn % 2 ? result != 0 : result != -1 || errno != EINTR;
    }
    printf("%d wrong\n", wrong);
    return 0;
}

static void tell(int signal)
{
    const char *line = signal == SIGUSR1 ? "end\n" : "signal\n";
    if (write(STDOUT_FILENO, line, strlen(line)) < 0 || signal == SIGUSR1)
        _exit(0);
}

static int tell_signals(char **arguments)
{
    struct sigaction action = {.sa_handler = tell};
    sigfillset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGUSR1, &action, NULL);
    printf("ready\n");
    fflush(stdout);
    for (;;)
        pause();
}

static void filter_call(int number, unsigned verdict)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, verdict),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code});
}

static int without_ptrace(char **arguments)
{
    filter_call(SYS_ptrace, SECCOMP_RET_ERRNO | EPERM);
    return execv(arguments[0], arguments);
}

static int forbidden_call(char **arguments)
{
    filter_call(SYS_getppid, SECCOMP_RET_KILL_PROCESS);
    return getppid() == 0;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(char **arguments);
    } programs[] = {
        {"ids", ids},
        {"leak", leak},
        {"count-stops", count_stops},
        {"wait", wait_through_signals},
        {"read", read_through_signals},
        {"child-ends", read_through_childs_end},
        {"turns", wait_by_turns},
        {"tell", tell_signals},
        {"without-ptrace", without_ptrace},
        {"forbidden-call", forbidden_call},
    };
    for (size_t i = 0; i < sizeof programs / sizeof *programs; i++)
        if (strcmp(argv[1], programs[i].name) == 0)
            return programs[i].run(argv + 2);
    return 2;
}
