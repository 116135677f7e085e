#include "tool/control/probe/injection.h"

#include <signal.h>
#include <sys/wait.h>

bool inject_step(const struct live_registers *saved, struct live_registers *wanted)
{
    struct live_registers before = *saved;
    int tid = saved->tid;
    uint64_t mask = 0, others = ~(1ULL << (SIGTRAP - 1));
    if (ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask) != 0 || !live_registers_write(wanted))
        return false;
    ptrace(PTRACE_SETSIGMASK, tid, sizeof others, &others);
    siginfo_t stop;
    bool was_told_to_stop = false, was_interrupted = false, is_early;
    do { // a stop that was on its way comes before the step
        stop = (siginfo_t){0};
        live_request(PTRACE_SINGLESTEP, tid, 0);
        waitid(P_PID, tid, &stop, WSTOPPED | WEXITED | WNOWAIT | __WALL);
        is_early = stop.si_code == CLD_TRAPPED &&
                   (stop.si_status == SIGSTOP || stop.si_status >> 8 == PTRACE_EVENT_STOP);
        bool is_ours = (stop.si_status & 0xff) == SIGTRAP;
        was_interrupted |= is_early && is_ours;
        was_told_to_stop |= is_early && !is_ours;
    } while (is_early);
    bool has_stepped = stop.si_code == CLD_TRAPPED && stop.si_status == SIGTRAP &&
                       waitpid(tid, NULL, __WALL) > 0 && live_registers_read(tid, wanted);
    ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
    live_registers_write(&before);
    if (was_interrupted) // the step has dropped these
        live_request(PTRACE_INTERRUPT, tid, 0);
    if (was_told_to_stop)
        kill(tid, SIGSTOP);
    return has_stepped;
}

uint64_t inject_call(const struct live_registers *saved, uint64_t gate, unsigned number,
                     const uint64_t *arguments, size_t count)
{
    const struct syscall_abi *abi = &saved->arch->syscalls;
    struct live_registers call = *saved;
    for (size_t i = 0; i < count; i++)
        live_set_slot(&call, abi->argument_slots[i], arguments[i]);
    live_set_slot(&call, abi->result_slot, number);
    live_set_pc(&call, gate);
    return inject_step(saved, &call) ? live_slot(&call, abi->result_slot) : UINT64_MAX;
}
