#include "tool/control/probe/trap_remover.h"

#include "engine/base/vector.h"
#include "tool/support/spawn.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FEWEST_TO_PRUNE = 64, NAP_MILLISECONDS = 10, BUSY_PATCHES = 64, PATCHES_A_NOTICE = 512 };

// Some breakpoints of one process. Its memory comes with them, as a descriptor, unless the notice
// before was of the same.
struct notice {
    uint64_t table; // tells one address space from the next
    int memory_fd;
    unsigned count;
    struct code_patch patches[PATCHES_A_NOTICE]; // only `count` are sent
};

struct tracee {
    uint64_t table;
    int memory_fd;
    struct arena arena;
    VECTOR(struct code_patch) patches;
};
typedef VECTOR(struct tracee) tracees;

// Sends one, or receives one.
static bool transfer(int socket, struct notice *notice, bool sends)
{
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(int))];
    } control = {.header = {.cmsg_len = CMSG_LEN(sizeof(int)),
                            .cmsg_level = SOL_SOCKET,
                            .cmsg_type = SCM_RIGHTS}};
    size_t unused = sends ? PATCHES_A_NOTICE - notice->count : 0;
    struct msghdr message = {
        .msg_iov = &(struct iovec){notice, sizeof *notice - unused * sizeof *notice->patches},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sends && notice->memory_fd < 0 ? 0 : sizeof control};
    memcpy(CMSG_DATA(&control.header), &notice->memory_fd, sizeof(int));
    ssize_t size = TEMP_FAILURE_RETRY(sends ? sendmsg(socket, &message, MSG_NOSIGNAL)
                                            : recvmsg(socket, &message, 0));
    memcpy(&notice->memory_fd, CMSG_DATA(&control.header), sizeof(int));
    return size > 0;
}

// The memory of a process that has ended or exec'd reads as empty.
static void prune(tracees *all)
{
    size_t kept = 0;
    vector_for_each (tracee, all) {
        char byte;
        if (pread(tracee->memory_fd, &byte, 1, 0) == 0) {
            close(tracee->memory_fd);
            arena_release(&tracee->arena);
        } else {
            all->items[kept++] = *tracee;
        }
    }
    all->count = kept;
}

// To be woken for each notice would cost more than its breakpoint, so they are left to gather,
// unless they come fast enough to fill the socket. Our end cuts the nap short.
static bool receive(struct notice *notice, unsigned *since_nap)
{
    int waiting = 0;
    if (ioctl(0, FIONREAD, &waiting) == 0 && !waiting) {
        poll(&(struct pollfd){.events = POLLIN}, 1, -1);
        poll(&(struct pollfd){.events = POLLRDHUP}, 1,
             *since_nap < BUSY_PATCHES ? NAP_MILLISECONDS : 1);
        *since_nap = 0;
    }
    bool is_received = transfer(0, notice, false);
    *since_nap += notice->count;
    return is_received;
}

// Whatever kills inquest by its name, its group or its terminal must miss the remover.
static _Noreturn void serve(int socket)
{
    uint64_t every_signal = UINT64_MAX; // glibc would leave out its own
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &every_signal, NULL, sizeof every_signal);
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
    unsigned since_nap = 0;
    for (struct notice notice = {.memory_fd = -1}; receive(&notice, &since_nap);
         notice.memory_fd = -1) {
        size_t i = all.count;
        while (i && all.items[i - 1].table != notice.table)
            i--;
        if (i && notice.memory_fd >= 0)
            close(notice.memory_fd);
        else if (!i && notice.memory_fd >= 0 &&
                 vector_push(&arena, &all,
                             (struct tracee){.table = notice.table, .memory_fd = notice.memory_fd}))
            i = all.count;
        for (unsigned p = 0; i && p < notice.count; p++)
            vector_push(&all.items[i - 1].arena, &all.items[i - 1].patches, notice.patches[p]);
        if (all.count >= next_pruning) {
            prune(&all);
            next_pruning = all.count + max_u64(all.count / 4, FEWEST_TO_PRUNE);
        }
    }
    vector_for_each (tracee, &all)
        vector_for_each (patch, &tracee->patches)
            code_patch_undo(patch, tracee->memory_fd);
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

static bool tell(struct trap_remover *trap_remover, const struct breakpoints *table,
                 struct notice *notice)
{
    notice->table = table->serial;
    notice->memory_fd = trap_remover->latest_table == table->serial ? -1 : table->memory_fd;
    if ((!trap_remover->pid && !start(trap_remover)) ||
        !transfer(trap_remover->socket, notice, true))
        return false;
    trap_remover->latest_table = table->serial;
    return true;
}

bool trap_remover_add(struct trap_remover *trap_remover, const struct breakpoints *table,
                      const struct code_patch *patch)
{
    return tell(trap_remover, table, &(struct notice){.count = 1, .patches = {*patch}});
}

void trap_remover_add_all(struct trap_remover *trap_remover, const struct breakpoints *table)
{
    struct notice notice = {0};
    breakpoints_for_each (breakpoint, table) {
        notice.patches[notice.count++] = breakpoint->patch;
        if (notice.count < PATCHES_A_NOTICE)
            continue;
        tell(trap_remover, table, &notice);
        notice.count = 0;
    }
    if (notice.count)
        tell(trap_remover, table, &notice);
}

void trap_remover_dismiss(const struct trap_remover *trap_remover)
{
    if (trap_remover->pid)
        shutdown(trap_remover->socket, SHUT_WR);
}

void trap_remover_end(struct trap_remover *trap_remover)
{
    if (!trap_remover->pid)
        return;
    close(trap_remover->socket);
    spawn_wait(trap_remover->pid);
    *trap_remover = (struct trap_remover){0};
}
