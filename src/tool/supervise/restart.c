#include "tool/supervise/restart.h"

#include "tool/support/clock.h"

#include <errno.h>

static const struct timed_call {
    enum call_kind kind;
    unsigned argument;
    bool in_milliseconds; // or else the argument points at a timespec
    int timed_out;        // the result then
} timed_calls[] = {
    {CALL_EPOLL_WAIT, 3, true, 0},        {CALL_EPOLL_PWAIT2, 3, false, 0},
    {CALL_IO_GETEVENTS, 4, false, 0},     {CALL_SIGTIMEDWAIT, 2, false, -EAGAIN},
    {CALL_SEMTIMEDOP, 3, false, -EAGAIN},
};

static const struct timed_call *timed_call_of(const struct live_registers *registers)
{
    for (size_t i = 0; i < COUNT(timed_calls); i++)
        if (timed_calls[i].kind == live_call(registers))
            return &timed_calls[i];
    return NULL;
}

// In seconds; negative for none.
static double timeout_of(const struct timed_call *call, const struct live_registers *registers)
{
    uint64_t argument = live_argument(registers, call->argument);
    if (call->in_milliseconds)
        return (double)sign_extend(argument, 4) / 1e3;
    if (!argument)
        return -1;
    uint64_t nanoseconds = live_read_word(registers, argument + registers->abi->arch->word_size);
    return (double)live_read_word(registers, argument) + (double)nanoseconds / 1e9;
}

void restart_after_wake(struct restarted_wait *wait, struct live_registers *registers)
{
    if (!live_restart_call(registers))
        return;
    const struct timed_call *call = timed_call_of(registers);
    double timeout = call ? timeout_of(call, registers) : -1, now = monotonic_seconds();
    if (!call || timeout < 0)
        return;
    if (wait->deadline == 0) {
        *wait = (struct restarted_wait){.deadline = now + timeout, .pc = live_pc(registers)};
    } else if (now >= wait->deadline) {
        live_set_slot(registers, registers->abi->result_slot, (uint64_t)call->timed_out);
        live_registers_write(registers);
        wait->deadline = 0;
    }
}

void restart_at_call(struct restarted_wait *wait, const struct live_registers *registers)
{
    bool goes_on = live_pc(registers) == wait->pc &&
                   (live_call_is_ahead(registers) || live_was_waiting(registers));
    if (!goes_on)
        wait->deadline = 0;
}
