#include "tool/control/supervise/restart.h"

#include "tool/support/clock.h"

static void note_timeout(struct restarted_wait *wait)
{
    wait->ended_late |= wait->timeout.seconds >= NOTICEABLE_TIMEOUT;
    wait->deadline = 0;
}

void restart_after_wake(struct restarted_wait *wait, struct live_registers *registers)
{
    bool is_restarted = live_restart_call(registers);
    if (wait->deadline == 0 && is_restarted) {
        wait->timeout = live_wait_timeout(registers);
        wait->deadline =
            wait->timeout.seconds > 0 ? monotonic_seconds() + wait->timeout.seconds : 0;
        wait->pc = live_pc(registers);
    } else if (wait->deadline > 0 && monotonic_seconds() >= wait->deadline) {
        if (live_pc(registers) == wait->pc && live_was_waiting(registers)) {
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
