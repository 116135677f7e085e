#include "tool/control/supervise/restart.h"

#include "tool/support/clock.h"
#include "tool/target/dump/live_rewind.h"

static void note_timeout(struct restarted_wait *wait)
{
    wait->ended_late |= wait->timeout.seconds >= NOTICEABLE_TIMEOUT;
    wait->deadline = 0;
}

bool restart_wait(struct restarted_wait *wait, struct live_registers *registers)
{
    if (live_restart_call(registers))
        return true;
    if (registers->arch->syscalls.can_restart || wait->has_met_handler)
        return false;
    enum call_kind kind = live_call(registers);
    if ((kind != CALL_EPOLL_WAIT && kind != CALL_EPOLL_PWAIT2) || !live_was_waiting(registers))
        return false;
    wait->has_met_handler = live_handler_is_due(registers->tid);
    return !wait->has_met_handler && live_wait_is_broken(registers) &&
           live_rewind_call(registers, NULL);
}

void restart_after_wake(struct restarted_wait *wait, struct live_registers *registers)
{
    bool is_restarted = restart_wait(wait, registers);
    if (wait->deadline == 0 && is_restarted) {
        wait->timeout = live_wait_timeout(registers);
        wait->deadline =
            wait->timeout.seconds > 0 ? monotonic_seconds() + wait->timeout.seconds : 0;
        wait->pc = live_call_end(registers);
    } else if (wait->deadline > 0 && monotonic_seconds() >= wait->deadline) {
        if (live_call_end(registers) == wait->pc && live_was_waiting(registers)) {
            live_set_pc(registers, wait->pc);
            live_set_slot(registers, registers->arch->syscalls.result_slot,
                          (uint64_t)wait->timeout.result);
            live_registers_write(registers);
        }
        note_timeout(wait);
    }
}

void restart_at_call(struct restarted_wait *wait, const struct live_registers *registers)
{
    bool goes_on = live_pc(registers) == wait->pc &&
                   (live_call_is_ahead(registers) || live_was_waiting(registers));
    if (!goes_on && wait->deadline > 0 && monotonic_seconds() >= wait->deadline)
        note_timeout(wait);
    else if (!goes_on)
        wait->deadline = 0;
}
