#include "tool/control/replay/system_calls.h"

#include "tool/support/must.h"
#include "tool/target/dump/live_thread.h"

#ifdef __x86_64__
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum { LARGEST_WRITE = 64 << 20, ARCH_SET_FS = 0x1002, SOCKET_ADDRESS = 128, FD_SET_SIZE = 128 };

// What it writes through one argument: `size` bytes, times the result or another argument.
struct call_output {
    uint8_t argument; // from 1; 0 for none
    uint8_t times;    // an argument likewise, or BY_RESULT, or 0
    uint16_t size;
};
enum { BY_RESULT = 7 };

struct call_rule {
    const char *name;
    bool is_quick;
    struct call_output outputs[4];
};

// clang-format off
#define QUICK(name, ...) [SYS_##name] = {#name, true, {__VA_ARGS__}}
#define SLOW(name, ...) [SYS_##name] = {#name, false, {__VA_ARGS__}}
#define FIXED(argument, size) {argument, 0, size}
#define COUNTED(argument, size) {argument, BY_RESULT, size}
#define PEER(argument) FIXED(argument, SOCKET_ADDRESS), FIXED((argument) + 1, 4)
#define SETS FIXED(2, FD_SET_SIZE), FIXED(3, FD_SET_SIZE), FIXED(4, FD_SET_SIZE), FIXED(5, 16)
#define NONE {0}
static const struct call_rule rules[] = {
    SLOW(read, COUNTED(2, 1)), SLOW(pread64, COUNTED(2, 1)), SLOW(recvfrom, COUNTED(2, 1), PEER(5)),
    SLOW(readv, NONE), SLOW(preadv, NONE), SLOW(recvmsg, NONE),
    SLOW(write, NONE), SLOW(pwrite64, NONE), SLOW(writev, NONE), SLOW(pwritev, NONE),
    SLOW(sendto, NONE), SLOW(sendmsg, NONE), SLOW(sendfile, FIXED(3, 8)),
    SLOW(open, NONE), SLOW(openat, NONE), SLOW(creat, NONE), SLOW(close, NONE),
    SLOW(fsync, NONE), SLOW(fdatasync, NONE), SLOW(flock, NONE), SLOW(fallocate, NONE),
    SLOW(fcntl, NONE), SLOW(ioctl, NONE), SLOW(futex, NONE), SLOW(sched_yield, NONE),
    SLOW(poll, {1, 2, 8}), SLOW(ppoll, {1, 2, 8}, FIXED(3, 16)), SLOW(select, SETS), SLOW(pselect6, SETS),
    SLOW(epoll_wait, COUNTED(2, 12)), SLOW(epoll_pwait, COUNTED(2, 12)),
    SLOW(nanosleep, FIXED(2, 16)), SLOW(clock_nanosleep, FIXED(4, 16)), SLOW(pause, NONE),
    SLOW(accept, PEER(2)), SLOW(accept4, PEER(2)), SLOW(connect, NONE),
    SLOW(wait4, FIXED(2, 4), FIXED(4, 144)), SLOW(waitid, FIXED(3, 128), FIXED(5, 144)),
    SLOW(rt_sigtimedwait, FIXED(2, 128)), SLOW(getrandom, COUNTED(1, 1)),
    QUICK(stat, FIXED(2, 144)), QUICK(lstat, FIXED(2, 144)), QUICK(fstat, FIXED(2, 144)),
    QUICK(newfstatat, FIXED(3, 144)), QUICK(statx, FIXED(5, 256)),
    QUICK(statfs, FIXED(2, 120)), QUICK(fstatfs, FIXED(2, 120)), QUICK(getdents64, COUNTED(2, 1)),
    QUICK(readlink, COUNTED(2, 1)), QUICK(readlinkat, COUNTED(3, 1)), QUICK(getcwd, COUNTED(1, 1)),
    QUICK(lseek, NONE), QUICK(access, NONE), QUICK(faccessat, NONE), QUICK(dup, NONE),
    QUICK(dup2, NONE), QUICK(dup3, NONE), QUICK(pipe, FIXED(1, 8)), QUICK(pipe2, FIXED(1, 8)),
    QUICK(unlink, NONE), QUICK(unlinkat, NONE), QUICK(rename, NONE), QUICK(renameat, NONE),
    QUICK(mkdir, NONE), QUICK(mkdirat, NONE), QUICK(rmdir, NONE), QUICK(chdir, NONE),
    QUICK(fchdir, NONE), QUICK(chmod, NONE), QUICK(fchmod, NONE), QUICK(fchown, NONE),
    QUICK(umask, NONE), QUICK(ftruncate, NONE), QUICK(utimensat, NONE), QUICK(fadvise64, NONE),
    QUICK(socket, NONE), QUICK(socketpair, FIXED(4, 8)), QUICK(bind, NONE), QUICK(listen, NONE),
    QUICK(shutdown, NONE), QUICK(setsockopt, NONE), QUICK(getsockname, PEER(2)),
    QUICK(getpeername, PEER(2)), QUICK(getsockopt, FIXED(4, 256), FIXED(5, 4)),
    QUICK(epoll_create, NONE), QUICK(epoll_create1, NONE), QUICK(epoll_ctl, NONE), QUICK(eventfd2, NONE),
    QUICK(clock_gettime, FIXED(2, 16)), QUICK(clock_getres, FIXED(2, 16)), QUICK(time, FIXED(1, 8)),
    QUICK(gettimeofday, FIXED(1, 16), FIXED(2, 8)), QUICK(times, FIXED(1, 32)),
    QUICK(getrusage, FIXED(2, 144)), QUICK(sysinfo, FIXED(1, 112)), QUICK(uname, FIXED(1, 390)),
    QUICK(getcpu, FIXED(1, 4), FIXED(2, 4)), QUICK(sched_getaffinity, COUNTED(3, 1)),
    QUICK(prlimit64, FIXED(4, 16)), QUICK(getrlimit, FIXED(2, 16)), QUICK(alarm, NONE),
    QUICK(setitimer, FIXED(3, 32)), QUICK(timerfd_settime, FIXED(4, 32)),
    QUICK(getpid, NONE), QUICK(getppid, NONE), QUICK(gettid, NONE), QUICK(getpgrp, NONE),
    QUICK(getuid, NONE), QUICK(geteuid, NONE), QUICK(getgid, NONE), QUICK(getegid, NONE),
    QUICK(rt_sigaction, FIXED(3, 32)), QUICK(rt_sigprocmask, FIXED(3, 8)),
    QUICK(sigaltstack, FIXED(2, 24)), QUICK(rt_sigreturn, NONE), QUICK(kill, NONE), QUICK(tgkill, NONE),
    QUICK(set_tid_address, NONE), QUICK(set_robust_list, NONE), QUICK(rseq, NONE),
    QUICK(brk, NONE), QUICK(mmap, NONE), QUICK(munmap, NONE), QUICK(mremap, NONE),
    QUICK(mprotect, NONE), QUICK(madvise, NONE), QUICK(fork, NONE), QUICK(clone, NONE),
    QUICK(clone3, NONE), QUICK(vfork, NONE), QUICK(exit_group, NONE),
};
// clang-format on

static const struct call_rule *rule_of(int64_t number)
{
    return (uint64_t)number < COUNT(rules) && rules[number].name ? &rules[number] : NULL;
}

const char *system_call_name(int number)
{
    return rule_of(number) ? rules[number].name : NULL;
}

static bool changes_mappings(int64_t call)
{
    return call == SYS_brk || call == SYS_mmap || call == SYS_munmap || call == SYS_mremap ||
           call == SYS_mprotect || call == SYS_madvise;
}

enum system_call_role system_call_role(const struct cpu_state *entry)
{
    const struct call_rule *rule = rule_of(entry->call);
    if (entry->call == SYS_arch_prctl && entry->rdi == ARCH_SET_FS)
        return ROLE_SETS_THREAD_POINTER;
    if (changes_mappings(entry->call) || entry->call == SYS_clone || entry->call == SYS_clone3 ||
        entry->call == SYS_vfork)
        return ROLE_MAPS;
    return entry->call == SYS_rseq   ? ROLE_REGISTERS_RSEQ
           : entry->call == SYS_exit ? ROLE_ENDS_THREAD
           : rule && rule->is_quick  ? ROLE_QUICK
                                     : ROLE_MAY_BLOCK;
}

bool system_call_shares_memory(const struct cpu_state *entry)
{
    return entry->call == SYS_shmat || entry->call == SYS_io_setup ||
           (entry->call == SYS_mmap && entry->r10 & MAP_SHARED);
}

struct call_log {
    struct recording *recording;
    struct run_stretch *stretch;
    struct call_context *context;
};

static bool log_write(struct call_log *log, uint64_t address, uint64_t size, bool is_exact)
{
    if (!address || !size || size > LARGEST_WRITE)
        return size <= LARGEST_WRITE;
    struct kernel_write *write = must(arena_alloc(&log->recording->arena, sizeof *write + size));
    *write = (struct kernel_write){
        .address = address,
        .bytes = {(uint8_t *)(write + 1), live_read(log->context->tid, address, write + 1, size)},
        .is_exact = is_exact,
        .next = (struct kernel_write *)log->stretch->writes,
    };
    log->stretch->writes = write;
    log->recording->size += sizeof *write + size;
    return true;
}

static bool log_scattered(struct call_log *log, uint64_t list, uint64_t count, uint64_t size)
{
    struct iovec part;
    for (uint64_t i = 0; i < count && size; i++, size -= min_u64(size, part.iov_len))
        if (live_read(log->context->tid, list + i * sizeof part, &part, sizeof part) !=
                sizeof part ||
            !log_write(log, (uintptr_t)part.iov_base, min_u64(size, part.iov_len), true))
            return false;
    return true;
}

static bool log_message(struct call_log *log, uint64_t address, uint64_t size)
{
    struct msghdr header;
    return live_read(log->context->tid, address, &header, sizeof header) == sizeof header &&
           log_write(log, address, sizeof header, false) &&
           log_write(log, (uintptr_t)header.msg_name, header.msg_namelen, false) &&
           log_write(log, (uintptr_t)header.msg_control, header.msg_controllen, false) &&
           log_scattered(log, (uintptr_t)header.msg_iov, header.msg_iovlen, size);
}

static struct mapping_call *log_mapping_call(struct call_log *log, const struct cpu_state *entry,
                                             uint64_t result, uint64_t start, uint64_t end)
{
    struct mapping_call *call = must(arena_new(&log->recording->arena, struct mapping_call));
    *call =
        (struct mapping_call){.number = entry->call, .result = result, .start = start, .end = end};
    for (unsigned i = 0; i < CALL_ARGUMENTS; i++)
        call->arguments[i] = cpu_call_argument(entry, i);
    log->stretch->mapping_call = call;
    log->recording->size += sizeof *call;
    return call;
}

static bool set_fresh(struct mapping_call *call, uint64_t start, uint64_t end)
{
    call->fresh_start = start;
    call->fresh_end = end;
    return true;
}

static bool log_remap(struct call_log *log, const struct cpu_state *entry, uint64_t result)
{
    uint64_t old = entry->rdi, old_size = entry->rsi, size = entry->rdx;
    if (entry->r10 & ~(uint64_t)MREMAP_MAYMOVE || !old_size)
        return false;
    struct mapping_call *call = log_mapping_call(log, entry, result, min_u64(old, result),
                                                 max_u64(old + old_size, result + size));
    call->arguments[3] = result == old ? 0 : MREMAP_MAYMOVE | MREMAP_FIXED;
    call->arguments[4] = result;
    call->moved_from = result == old ? 0 : old;
    return set_fresh(call, result + old_size, result + size);
}

static bool log_advice(struct call_log *log, const struct cpu_state *entry)
{
    uint64_t advice = entry->rdx, start = entry->rdi, end = start + entry->rsi;
    if (advice == MADV_DONTNEED)
        return set_fresh(log_mapping_call(log, entry, 0, start, end), start, end);
    return advice <= MADV_WILLNEED || advice == MADV_FREE ||
           (advice >= MADV_MERGEABLE && advice <= MADV_DODUMP);
}

static bool log_mapping(struct call_log *log, const struct cpu_state *entry, uint64_t result)
{
    uint64_t start = entry->rdi, size = entry->rsi, old = log->context->brk;
    struct mapping_call *call;
    switch (entry->call) {
    case SYS_brk:
        log->context->brk = result;
        if (!start || result != start)
            return true;
        old = old ? old : result;
        call = log_mapping_call(log, entry, result, min_u64(old, result), max_u64(old, result));
        return set_fresh(call, align_up(old, PAGE), result);
    case SYS_mmap:
        if (!(entry->r10 & MAP_ANONYMOUS) || entry->r10 & MAP_SHARED)
            return false;
        call = log_mapping_call(log, entry, result, result, result + size);
        call->arguments[0] = result;
        call->arguments[3] = (entry->r10 & ~(uint64_t)MAP_FIXED_NOREPLACE) | MAP_FIXED;
        return set_fresh(call, result, result + align_up(size, PAGE));
    case SYS_mremap:
        return log_remap(log, entry, result);
    case SYS_madvise:
        return log_advice(log, entry);
    default:
        if (entry->call == SYS_mprotect && entry->rdx & PROT_WRITE && log->context->spares_mprotect)
            return false;
        return log_mapping_call(log, entry, result, start, start + size) != NULL;
    }
}

// Of those whose effect depends on a command.
static bool log_command(struct call_log *log, const struct cpu_state *entry)
{
    enum { FUTEX_COMMAND = 0x7f, FUTEX_WAKE_OP = 5, FUTEX_WAIT_BITSET = 9, FUTEX_WAKE_BITSET };
    uint32_t command = (uint32_t)entry->rsi;
    if (entry->call == SYS_futex)
        return (command &= FUTEX_COMMAND) < FUTEX_WAKE_OP || command == FUTEX_WAIT_BITSET ||
               command == FUTEX_WAKE_BITSET;
    if (entry->call == SYS_fcntl)
        return command == F_GETLK ? log_write(log, entry->rdx, sizeof(struct flock), false)
                                  : command <= F_SETLKW || command == F_DUPFD_CLOEXEC;
    if (command == TCGETS || command == TIOCGWINSZ || command == FIONREAD)
        return log_write(log, entry->rdx, 64, false);
    return command == FIOCLEX || command == FIONCLEX || command == FIONBIO;
}

// A child that shares the memory and is no thread, as that of vfork, writes to it unrecorded.
static bool log_clone(struct call_log *log, const struct cpu_state *entry)
{
    struct {
        uint64_t flags, pidfd, child_tid, parent_tid;
    } arguments = {.flags = entry->rdi, .parent_tid = entry->rdx};
    if (entry->call == SYS_clone3 &&
        live_read(log->context->tid, entry->rdi, &arguments, sizeof arguments) != sizeof arguments)
        return false;
    uint64_t flags = arguments.flags;
    if (flags & CLONE_PIDFD ||
        (flags & CLONE_VM && (!(flags & CLONE_THREAD) || flags & CLONE_CHILD_SETTID)))
        return false;
    return !(flags & CLONE_PARENT_SETTID) ||
           log_write(log, arguments.parent_tid, sizeof(int), true);
}

bool system_call_log(struct recording *recording, struct call_context *context,
                     const struct cpu_state *entry, int64_t result, struct run_stretch *stretch)
{
    struct call_log log = {.recording = recording, .stretch = stretch, .context = context};
    const struct call_rule *rule = rule_of(entry->call);
    bool failed = result < 0 && result > -PAGE;
    if (!rule)
        return failed && (result == -ENOSYS || result == -ENOENT || result == -EPERM);
    if (changes_mappings(entry->call))
        return failed || log_mapping(&log, entry, (uint64_t)result);
    switch (entry->call) {
    case SYS_futex:
    case SYS_fcntl:
    case SYS_ioctl:
        return result == -ENOTTY || log_command(&log, entry);
    case SYS_readv:
    case SYS_preadv:
        return failed || log_scattered(&log, entry->rsi, entry->rdx, (uint64_t)result);
    case SYS_recvmsg:
        return failed || log_message(&log, entry->rsi, (uint64_t)result);
    case SYS_clone:
    case SYS_clone3:
        return failed || log_clone(&log, entry);
    case SYS_vfork:
        return failed;
    default:
        break;
    }
    for (const struct call_output *out = rule->outputs;
         out < rule->outputs + COUNT(rule->outputs) && out->argument; out++) {
        uint64_t times = out->times == BY_RESULT ? (failed ? 0 : (uint64_t)result)
                         : out->times ? (uint32_t)cpu_call_argument(entry, out->times - 1U)
                                      : 1;
        if (!log_write(&log, cpu_call_argument(entry, out->argument - 1U), times * out->size,
                       out->times == BY_RESULT))
            return false;
    }
    return true;
}

#else

enum system_call_role system_call_role(const struct cpu_state *entry)
{
    return ROLE_MAY_BLOCK;
}

bool system_call_shares_memory(const struct cpu_state *entry)
{
    return true;
}

bool system_call_log(struct recording *recording, struct call_context *context,
                     const struct cpu_state *entry, int64_t result, struct run_stretch *stretch)
{
    return false;
}

const char *system_call_name(int number)
{
    return NULL;
}

#endif
