#include "tool/control/replay/replica.h"

#include "engine/base/writer.h"
#include "tool/control/supervise/start_stack.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_proc.h"
#include "tool/target/dump/live_thread.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CLOSE_RANGE = 436, COPIED_SHARED = 256 << 20, COPIED_READ_ONLY = 1 << 20 };

static const uint8_t gate_code[] = {0x0f, 0x05, 0xcc}; // syscall; int3

uint64_t replica_prepare_program(int tid)
{
    uint64_t vdso = start_stack_auxv(tid, &arch_x86_64, AT_SYSINFO_EHDR), gate = vdso + EI_PAD;
    return vdso && live_write(tid, gate, gate_code, sizeof gate_code) &&
                   start_stack_hide_auxv(tid, AT_SYSINFO_EHDR)
               ? gate
               : 0;
}

// The stop, or -1 if it has ended. One that the supervisor must hear of is left for it.
static int next_stop(int pid)
{
    siginfo_t info = {0};
    if (TEMP_FAILURE_RETRY(waitid(P_PID, pid, &info, WSTOPPED | WEXITED | WNOWAIT | __WALL)) != 0 ||
        info.si_code != CLD_TRAPPED || info.si_status >> 8 == PTRACE_EVENT_EXIT)
        return -1;
    waitpid(pid, NULL, __WALL);
    return info.si_status;
}

static int64_t call(struct replica replica, long number, const uint64_t *arguments, int *child)
{
    struct cpu_state cpu;
    if (!replica.pid || !cpu_read(replica.pid, &cpu))
        return -ESRCH;
    cpu.call = -1;
    cpu.pc = replica.gate;
    cpu.rax = (uint64_t)number;
    uint64_t *slots[] = {&cpu.rdi, &cpu.rsi, &cpu.rdx, &cpu.r10, &cpu.r8, &cpu.r9};
    for (size_t i = 0; i < COUNT(slots); i++)
        *slots[i] = arguments[i];
    cpu_write(replica.pid, &cpu);
    for (int stop = 0; stop != SIGTRAP;) {
        live_request(PTRACE_CONT, replica.pid, 0);
        stop = next_stop(replica.pid);
        if (stop < 0 || stop == SIGSEGV || stop == SIGILL || stop == SIGBUS)
            return -ESRCH;
        unsigned long message;
        if (child && (stop >> 8 == PTRACE_EVENT_FORK || stop >> 8 == PTRACE_EVENT_CLONE) &&
            ptrace(PTRACE_GETEVENTMSG, replica.pid, NULL, &message) == 0)
            *child = (int)message;
    }
    return cpu_read(replica.pid, &cpu) ? (int64_t)cpu.rax : -ESRCH;
}

int64_t replica_call(struct replica replica, long number, const uint64_t arguments[CALL_ARGUMENTS])
{
    return call(replica, number, arguments, NULL);
}

static struct replica clone_of(struct replica original, uint64_t flags)
{
    struct replica copy = {.gate = original.gate};
    call(original, SYS_clone, (const uint64_t[CALL_ARGUMENTS]){flags}, &copy.pid);
    if (copy.pid && next_stop(copy.pid) < 0)
        replica_end(&copy);
    return copy;
}

static void close_descriptors(struct replica forker)
{
    if (REPLICA_CALL(forker, CLOSE_RANGE, 0, UINT32_MAX) == 0)
        return;
    SCRATCH_ARENA(scratch);
    id_list open = proc_descriptors(&scratch, forker.pid);
    vector_for_each (fd, &open)
        REPLICA_CALL(forker, SYS_close, (uint64_t)*fd);
}

// The arguments lie for a moment under the original's stack.
static void name_and_reap(struct replica forker, uint64_t sp)
{
    struct {
        uint64_t ignore[4]; // a sigaction
        char name[16];
    } arguments = {{(uintptr_t)SIG_IGN}, "inquest-replay"}, old;
    uint64_t at = sp - STACK_RED_ZONE - sizeof arguments;
    if (live_read(forker.pid, at, &old, sizeof old) != sizeof old ||
        !live_write(forker.pid, at, &arguments, sizeof arguments))
        return;
    REPLICA_CALL(forker, SYS_rt_sigaction, SIGCHLD, at, 0, sizeof(uint64_t));
    REPLICA_CALL(forker, SYS_prctl, PR_SET_NAME, at + sizeof arguments.ignore);
    live_write(forker.pid, at, &old, sizeof old);
}

struct replica replica_make_forker(int tid, uint64_t gate)
{
    struct cpu_state cpu;
    uint64_t mask, all = ~(UINT64_C(1) << (SIGTRAP - 1));
    if (!gate || !cpu_read(tid, &cpu) || ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask) != 0)
        return (struct replica){0};
    ptrace(PTRACE_SETSIGMASK, tid, sizeof all, &all);
    // With no signal for its end, it is a child that the original's wait() does not see.
    struct replica forker = clone_of((struct replica){tid, gate}, CLONE_VM);
    ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
    cpu_write(tid, &cpu);
    if (!forker.pid)
        return forker;
    live_request(PTRACE_SETOPTIONS, forker.pid,
                 PTRACE_O_TRACEFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACESYSGOOD |
                     PTRACE_O_EXITKILL);
    close_descriptors(forker);
    REPLICA_CALL(forker, SYS_setsid, 0);
    name_and_reap(forker, cpu.sp);
    return forker;
}

static bool make_private(struct replica replica, uint64_t start, uint64_t size, int access)
{
    uint8_t *bytes = malloc(size);
    size_t got = bytes ? live_read(replica.pid, start, bytes, size) : 0;
    bool is_private =
        REPLICA_CALL(replica, SYS_mmap, start, size, (uint64_t)access,
                     MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX) == (int64_t)start;
    if (is_private && got)
        live_write(replica.pid, start, bytes, got);
    free(bytes);
    return is_private;
}

// A replay must never write to a file or to another process. False if one might.
static bool unshare_memory(struct replica replica, bool *is_left)
{
    SCRATCH_ARENA(scratch);
    char *maps = (char *)proc_read(&scratch, replica.pid, "maps").data;
    bool is_safe = maps && *maps;
    *is_left = false;
    for (char *line; is_safe && (line = strsep(&maps, "\n")) && *line;) {
        uint64_t start = strtoull(line, &line, 16), size = strtoull(line + 1, &line, 16) - start;
        int access = (line[1] == 'r' ? PROT_READ : 0) | (line[2] == 'w' ? PROT_WRITE : 0) |
                     (line[3] == 'x' ? PROT_EXEC : 0);
        if (line[4] != 's' || (size <= (access & PROT_WRITE ? COPIED_SHARED : COPIED_READ_ONLY) &&
                               access && make_private(replica, start, size, access)))
            continue;
        *is_left = true;
        is_safe =
            REPLICA_CALL(replica, SYS_mprotect, start, size, (uint64_t)(access & ~PROT_WRITE)) == 0;
    }
    return is_safe;
}

// If memory runs out, the kernel is to take a replica and not the command.
static void offer_to_oom_killer(int pid)
{
    int fd = open(proc_path(pid, "oom_score_adj").text, O_WRONLY | O_CLOEXEC);
    if (fd >= 0) {
        (void)!write(fd, "1000", 4);
        close(fd);
    }
}

struct replica replica_of_forker(struct replica forker, bool *has_shared_memory)
{
    struct replica copy = clone_of(forker, SIGCHLD);
    if (copy.pid && *has_shared_memory && !unshare_memory(copy, has_shared_memory))
        replica_end(&copy);
    if (copy.pid)
        offer_to_oom_killer(copy.pid);
    return copy;
}

struct replica replica_fork(struct replica original)
{
    return clone_of(original, CLONE_PARENT | SIGCHLD);
}

// Once the supervisor has collected one that was killed, its id may be another's.
void replica_end(struct replica *replica)
{
    int status, pid = replica->pid;
    replica->pid = 0;
    if (!pid || waitid(P_PID, pid, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0)
        return;
    kill(pid, SIGKILL);
    while (TEMP_FAILURE_RETRY(waitpid(pid, &status, __WALL)) == pid && WIFSTOPPED(status))
        live_request(PTRACE_CONT, pid, 0);
}
