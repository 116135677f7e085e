#include "tool/control/supervise/restart.h"

#include "tool/support/clock.h"

#include <errno.h>
#include <string.h>

enum { FOLLOWED_STOPS = 256 }; // a handler that jumps away would be followed for ever

static void note_timeout(struct restarted_wait *wait)
{
    wait->ended_late |= wait->timeout.seconds >= NOTICEABLE_TIMEOUT;
    wait->deadline = 0;
}

static bool is_at(const struct handled_wait *handled, const struct live_registers *registers)
{
    return handled->sp == live_sp(registers) && handled->pc == live_call_end(registers);
}

static struct handled_wait *find_handled(struct restarted_wait *wait,
                                         const struct live_registers *registers)
{
    for (unsigned i = 0; i < wait->handled_count; i++)
        if (is_at(&wait->handled[i], registers))
            return &wait->handled[i];
    return NULL;
}

static void forget_handled(struct restarted_wait *wait, unsigned index)
{
    memmove(&wait->handled[index], &wait->handled[index + 1],
            (--wait->handled_count - index) * sizeof *wait->handled);
}

static void leave_to_handler(struct restarted_wait *wait, struct live_registers *registers)
{
    if (wait->is_rewound)
        live_end_call(registers, -EINTR);
    wait->is_rewound = false;
    struct handled_wait *handled = find_handled(wait, registers);
    if (!handled && wait->handled_count == HANDLED_WAITS)
        forget_handled(wait, 0);
    if (!handled)
        handled = &wait->handled[wait->handled_count++];
    *handled = (struct handled_wait){live_call_end(registers), live_sp(registers)};
    wait->calls_to_follow = FOLLOWED_STOPS;
}

static void follow_handlers(struct restarted_wait *wait, const struct live_registers *registers)
{
    wait->calls_to_follow -= wait->calls_to_follow > 0;
    for (unsigned i = wait->handled_count; i-- > 0;) {
        struct handled_wait *handled = &wait->handled[i];
        bool is_there = is_at(handled, registers);
        if (live_call_is_ahead(registers) && (is_there || handled->is_returned_to)) {
            if (handled->is_returned_to && wait->handled_count == 1)
                wait->calls_to_follow = 0;
            forget_handled(wait, i);
        } else if (is_there) {
            handled->is_returned_to = true;
        }
    }
}

static bool rewind_wait(struct restarted_wait *wait, struct live_registers *registers)
{
    if (!live_wait_can_break(registers) || !live_was_waiting(registers))
        return false;
    if (live_handler_is_due(registers->tid)) {
        leave_to_handler(wait, registers);
    } else if (!wait->is_rewound && live_wait_is_broken(registers)) {
        const struct handled_wait *handled = find_handled(wait, registers);
        wait->is_rewound = !handled && (live_rewind_call(registers, &wait->seen) ||
                                        live_rewind_socket_call(registers));
        wait->has_failed |= !wait->is_rewound && !(handled && handled->is_returned_to);
        if (!wait->is_rewound) // so that the program's next try is seen
            wait->calls_to_follow = FOLLOWED_STOPS;
    }
    return wait->is_rewound;
}

bool restart_wait(struct restarted_wait *wait, struct live_registers *registers)
{
    return live_restart_call(registers) ||
           (!registers->arch->syscalls.can_restart && rewind_wait(wait, registers));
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
            live_end_call(registers, wait->timeout.result);
            wait->is_rewound = false;
        }
        note_timeout(wait);
    }
}

void restart_foresee_wake(struct restarted_wait *wait, int tid)
{
    struct seen_call seen = live_see_call(tid);
    if (seen.is_seen) // or else an earlier signal may have woken it already
        wait->seen = seen;
}

bool restart_needs_calls(const struct restarted_wait *wait)
{
    return wait->deadline > 0 || wait->is_rewound || wait->calls_to_follow;
}

void restart_at_call(struct restarted_wait *wait, const struct live_registers *registers)
{
    wait->is_rewound = false;
    follow_handlers(wait, registers);
    if (live_wait_is_broken(registers))
        restart_foresee_wake(wait, registers->tid);
    bool goes_on = live_pc(registers) == wait->pc &&
                   (live_call_is_ahead(registers) || live_was_waiting(registers));
    if (!goes_on && wait->deadline > 0 && monotonic_seconds() >= wait->deadline)
        note_timeout(wait);
    else if (!goes_on)
        wait->deadline = 0;
}
