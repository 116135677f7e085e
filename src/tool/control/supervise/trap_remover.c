#include "tool/control/supervise/trap_remover.h"

#include "tool/support/spawn.h"
#include "tool/target/dump/live_proc.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

enum { FEWEST_TO_PRUNE = 64 };

// One process's breakpoints. Its memory comes with it, as a descriptor.
struct charge {
    struct breakpoint_sites sites;
    uint64_t text;
    int memory_fd;
};
typedef VECTOR(struct charge) charges;

// Sends a charge, or receives one.
static bool transfer(int socket, struct charge *charge, bool sends)
{
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(int))];
    } control = {.header = {.cmsg_len = CMSG_LEN(sizeof(int)),
                            .cmsg_level = SOL_SOCKET,
                            .cmsg_type = SCM_RIGHTS}};
    struct msghdr message = {.msg_iov = &(struct iovec){charge, sizeof *charge},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    memcpy(CMSG_DATA(&control.header), &charge->memory_fd, sizeof(int));
    ssize_t size = TEMP_FAILURE_RETRY(sends ? sendmsg(socket, &message, MSG_NOSIGNAL)
                                            : recvmsg(socket, &message, 0));
    memcpy(&charge->memory_fd, CMSG_DATA(&control.header), sizeof(int));
    return size > 0;
}

// The memory of a process that has ended or exec'd reads as empty.
static void prune(charges *all)
{
    size_t kept = 0;
    vector_for_each (charge, all) {
        char byte;
        if (pread(charge->memory_fd, &byte, 1, 0) == 0)
            close(charge->memory_fd);
        else
            all->items[kept++] = *charge;
    }
    all->count = kept;
}

// Whatever kills inquest by its name, its group or its terminal must miss the remover.
static _Noreturn void serve(int socket)
{
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    setsid();
    prctl(PR_SET_NAME, "trap-remover");
    dup2(socket, 0);
    closefrom(1);
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});

    struct arena arena = {0};
    charges all = {0};
    size_t next_pruning = FEWEST_TO_PRUNE;
    for (struct charge charge = {.memory_fd = -1}; transfer(0, &charge, false);
         charge.memory_fd = -1) {
        vector_push(&arena, &all, charge);
        if (all.count >= next_pruning) {
            prune(&all);
            next_pruning = all.count + max_u64(all.count / 4, FEWEST_TO_PRUNE);
        }
    }
    vector_for_each (charge, &all)
        breakpoints_remove_through(
            &(struct breakpoints){.sites = &charge->sites, .text = charge->text},
            charge->memory_fd);
    _exit(0);
}

static bool start(struct trap_remover *trap_remover)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    int pid = fork();
    if (pid == 0)
        serve(ends[1]);
    close(ends[1]);
    if (pid < 0)
        close(ends[0]);
    else
        *trap_remover = (struct trap_remover){.pid = pid, .socket = ends[0]};
    return pid > 0;
}

bool trap_remover_add(struct trap_remover *trap_remover, const struct breakpoints *breakpoints,
                      int tid)
{
    if (!trap_remover->pid && !start(trap_remover))
        return false;
    struct charge charge = {.sites = *breakpoints->sites,
                            .text = breakpoints->text,
                            .memory_fd = open(proc_path(tid, "mem").text, O_RDWR | O_CLOEXEC)};
    if (charge.memory_fd < 0)
        return false;
    bool is_told = transfer(trap_remover->socket, &charge, true);
    close(charge.memory_fd);
    return is_told;
}

void trap_remover_end(struct trap_remover *trap_remover)
{
    if (!trap_remover->pid)
        return;
    close(trap_remover->socket);
    spawn_wait(trap_remover->pid);
    *trap_remover = (struct trap_remover){0};
}
