#include "tool/target/dump/live_rewind.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"

#include <signal.h>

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
    bool is_same = seen && seen->is_seen && (uint64_t)seen->call.number == number &&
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

bool live_rewind_call(struct live_registers *registers, const struct seen_call *seen)
{
    const struct syscall_abi *abi = &registers->arch->syscalls;
    enum call_kind kind = live_call(registers);
    int fd;
    if (kind == CALL_CLOSE || live_call_end(registers) != live_pc(registers))
        return false;
    if (is_same_call(registers, seen))
        live_set_slot(registers, abi->argument_slots[0], seen->call.arguments[0]);
    else if ((kind == CALL_EPOLL_WAIT || kind == CALL_EPOLL_PWAIT2) &&
             (fd = only_epoll(registers->tid)) >= 0)
        live_set_slot(registers, abi->argument_slots[0], (uint64_t)fd);
    else
        return false;
    live_set_pc(registers, live_pc(registers) - abi->call_instruction.size);
    return live_registers_write(registers);
}
