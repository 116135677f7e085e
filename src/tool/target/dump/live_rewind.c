#include "tool/target/dump/live_rewind.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/target/dump/live_wait.h"

#include <linux/magic.h>
#include <linux/major.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

enum { SEARCHED_DESCRIPTORS = 1024 };

static int count_sleeps(int tid)
{
    return proc_status_number(tid, "voluntary_ctxt_switches");
}

struct seen_call live_see_call(int tid)
{
    struct seen_call seen = {.sleeps = count_sleeps(tid)};
    seen.is_seen = proc_system_call(tid, &seen.call) && seen.call.number >= 0;
    return seen;
}

bool live_handler_is_due(int tid)
{
    siginfo_t info = {0};
    uint64_t caught = proc_caught_signals(tid);
    bool is_for_signal = ptrace(PTRACE_GETSIGINFO, tid, NULL, &info) == 0 && info.si_signo > 0 &&
                         info.si_code >> 8 != PTRACE_EVENT_STOP;
    return (is_for_signal && caught >> (info.si_signo - 1) & 1) ||
           (caught && caught & proc_deliverable_signals(tid));
}

// Its stop must be the only time that it has slept since.
static bool is_same_call(const struct live_registers *registers, const struct seen_call *seen)
{
    uint64_t number = live_slot(registers, registers->arch->syscalls.number_slot);
    bool is_same = seen->is_seen && (uint64_t)seen->call.number == number &&
                   seen->call.pc == live_pc(registers) && seen->call.sp == live_sp(registers);
    for (unsigned i = 1; is_same && i < CALL_ARGUMENTS; i++)
        is_same = seen->call.arguments[i] == live_argument(registers, i);
    return is_same && count_sleeps(registers->tid) == seen->sleeps + 1;
}

// Or -1 if it has none, or several.
static int only_epoll(int tid)
{
    if (proc_status_number(tid, "FDSize") > SEARCHED_DESCRIPTORS)
        return -1;
    SCRATCH_ARENA(scratch);
    int found = -1;
    id_list descriptors = proc_descriptors(&scratch, tid);
    vector_for_each (fd, &descriptors) {
        const char *file = proc_link(&scratch, tid, arena_printf(&scratch, "fd/%d", *fd));
        if (!text_equal(file, "anon_inode:[eventpoll]"))
            continue;
        if (found >= 0)
            return -1;
        found = *fd;
    }
    return found;
}

// Whether a read or write of it fails with EINTR only if a handler runs. Some drivers, FUSE and
// network file systems are not so careful.
static bool is_never_interrupted(const char *path)
{
    static const uint32_t local[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,       BTRFS_SUPER_MAGIC,
                                     TMPFS_MAGIC,      OVERLAYFS_SUPER_MAGIC, PIPEFS_MAGIC,
                                     PROC_SUPER_MAGIC, ANON_INODE_FS_MAGIC,   DEVPTS_SUPER_MAGIC};
    struct stat file;
    struct statfs system;
    if (stat(path, &file) != 0 || statfs(path, &system) != 0)
        return false;
    if (S_ISCHR(file.st_mode) && system.f_type != DEVPTS_SUPER_MAGIC)
        return major(file.st_rdev) == MEM_MAJOR || major(file.st_rdev) == TTY_MAJOR ||
               major(file.st_rdev) == TTYAUX_MAJOR;
    for (size_t i = 0; i < COUNT(local); i++)
        if ((uint32_t)system.f_type == local[i])
            return true;
    return false;
}

// Only a socket with a time-out fails so. -1 if that leaves a doubt, as another thread does, which
// may have closed the right one.
static int only_timed_socket(int tid, int option)
{
    if (proc_status_number(tid, "FDSize") > SEARCHED_DESCRIPTORS ||
        proc_status_number(tid, "Threads") != 1)
        return -1;
    SCRATCH_ARENA(scratch);
    int found = -1;
    const char *found_file = NULL;
    id_list descriptors = proc_descriptors(&scratch, tid);
    vector_for_each (fd, &descriptors) {
        const char *name = arena_printf(&scratch, "fd/%d", *fd);
        const char *file = proc_link(&scratch, tid, name);
        if (!text_starts_with(file, "socket:")) {
            if (!is_never_interrupted(proc_path(tid, name).text))
                return -1;
            continue;
        }
        double seconds = live_socket_timeout(tid, *fd, option);
        if (seconds < 0 || (seconds > 0 && found_file && !text_equal(file, found_file)))
            return -1;
        if (seconds > 0) {
            found = *fd;
            found_file = file;
        }
    }
    return found;
}

static bool rewind_with(struct live_registers *registers, uint64_t first_argument)
{
    const struct syscall_abi *abi = &registers->arch->syscalls;
    live_set_slot(registers, abi->argument_slots[0], first_argument);
    live_set_pc(registers, live_pc(registers) - abi->call_instruction.size);
    return live_registers_write(registers);
}

bool live_rewind_call(struct live_registers *registers, const struct seen_call *seen)
{
    enum call_kind kind = live_call(registers);
    if (is_same_call(registers, seen))
        return rewind_with(registers, seen->call.arguments[0]);
    int fd = kind == CALL_EPOLL_WAIT || kind == CALL_EPOLL_PWAIT2 ? only_epoll(registers->tid) : -1;
    return fd >= 0 && rewind_with(registers, (uint64_t)fd);
}

bool live_rewind_socket_call(struct live_registers *registers)
{
    enum call_kind kind = live_call(registers);
    bool receives = kind == CALL_READ || kind == CALL_ACCEPT;
    if (!receives && kind != CALL_WRITE && kind != CALL_CONNECT)
        return false;
    int fd = only_timed_socket(registers->tid, receives ? SO_RCVTIMEO : SO_SNDTIMEO);
    return fd >= 0 && rewind_with(registers, (uint64_t)fd);
}

void live_end_call(struct live_registers *registers, int result)
{
    live_set_pc(registers, live_call_end(registers));
    live_set_slot(registers, registers->arch->syscalls.result_slot, (uint64_t)result);
    live_registers_write(registers);
}
