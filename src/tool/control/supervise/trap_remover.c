#include "tool/control/supervise/trap_remover.h"

#include "tool/control/supervise/relay.h"
#include "tool/support/spawn.h"
#include "tool/target/dump/live_proc.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

enum { FEWEST_TO_PRUNE = 64 };

// One process's breakpoints. Its memory comes with it, as a descriptor.
struct tracee {
    struct breakpoint_sites sites;
    uint64_t text;
    int memory_fd;
};
typedef VECTOR(struct tracee) tracees;

// Sends one, or receives one.
static bool transfer(int socket, struct tracee *tracee, bool sends)
{
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(int))];
    } control = {.header = {.cmsg_len = CMSG_LEN(sizeof(int)),
                            .cmsg_level = SOL_SOCKET,
                            .cmsg_type = SCM_RIGHTS}};
    struct msghdr message = {.msg_iov = &(struct iovec){tracee, sizeof *tracee},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    memcpy(CMSG_DATA(&control.header), &tracee->memory_fd, sizeof(int));
    ssize_t size = TEMP_FAILURE_RETRY(sends ? sendmsg(socket, &message, MSG_NOSIGNAL)
                                            : recvmsg(socket, &message, 0));
    memcpy(&tracee->memory_fd, CMSG_DATA(&control.header), sizeof(int));
    return size > 0;
}

// The memory of a process that has ended or exec'd reads as empty.
static void prune(tracees *all)
{
    size_t kept = 0;
    vector_for_each (tracee, all) {
        char byte;
        if (pread(tracee->memory_fd, &byte, 1, 0) == 0)
            close(tracee->memory_fd);
        else
            all->items[kept++] = *tracee;
    }
    all->count = kept;
}

// Whatever kills inquest by its name, its group or its terminal must miss the remover.
static _Noreturn void serve(int socket)
{
    signal_mask_change(SIG_SETMASK, EVERY_SIGNAL);
    setsid();
    prctl(PR_SET_NAME, "trap-remover");
    dup2(socket, 0);
    closefrom(1);
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});

    struct arena arena = {0};
    tracees all = {0};
    size_t next_pruning = FEWEST_TO_PRUNE;
    for (struct tracee tracee = {.memory_fd = -1}; transfer(0, &tracee, false);
         tracee.memory_fd = -1) {
        vector_push(&arena, &all, tracee);
        if (all.count >= next_pruning) {
            prune(&all);
            next_pruning = all.count + max_u64(all.count / 4, FEWEST_TO_PRUNE);
        }
    }
    vector_for_each (tracee, &all)
        breakpoints_remove_through(
            &(struct breakpoints){.sites = &tracee->sites, .text = tracee->text},
            tracee->memory_fd);
    _exit(0);
}

static bool start(struct trap_remover *trap_remover)
{
    int pid = fork_with_channel(&trap_remover->socket);
    if (pid == 0)
        serve(trap_remover->socket);
    trap_remover->pid = pid > 0 ? pid : 0;
    return pid > 0;
}

bool trap_remover_add(struct trap_remover *trap_remover, const struct breakpoints *breakpoints,
                      int tid)
{
    if (!trap_remover->pid && !start(trap_remover))
        return false;
    struct tracee tracee = {.sites = *breakpoints->sites,
                            .text = breakpoints->text,
                            .memory_fd = open(proc_path(tid, "mem").text, O_RDWR | O_CLOEXEC)};
    if (tracee.memory_fd < 0)
        return false;
    bool is_told = transfer(trap_remover->socket, &tracee, true);
    close(tracee.memory_fd);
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
