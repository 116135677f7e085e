/* restart.h: hides from a program the wake-ups that only tracing causes.
 *
 * The kernel drops an ignored signal, but not for a traced thread, which it wakes; epoll_wait and
 * its like then fail with EINTR. Such a call is made again. So that a stream of ignored signals
 * cannot put off its time-out for ever, the time is counted from the first of them, and the
 * caller wakes the thread at the deadline.
 *
 * On AArch64 a handler's return to the wait that it ended looks just like such a failure. So those
 * waits are remembered, and the thread's calls are followed until it has gone on from them. */
#pragma once

#include "tool/target/dump/live_rewind.h"
#include "tool/target/dump/live_wait.h"

enum { HANDLED_WAITS = 4 }; // as handlers nest

struct handled_wait {
    uint64_t pc, sp;
    bool is_returned_to;
};

struct restarted_wait {
    double deadline; // 0 unless a call with a time-out has been made again and has not returned
    struct wait_timeout timeout;
    uint64_t pc;
    bool ended_late; // by enough to tell of; the caller clears it
    bool has_failed; // with EINTR, and could not be made again; likewise

    // Only on AArch64.
    struct seen_call seen;
    bool is_rewound; // by us, and not yet begun again
    struct handled_wait handled[HANDLED_WAITS];
    unsigned handled_count, calls_to_follow;
};

// Has the call made again if only tracing woke it, and returns whether it will be.
bool restart_wait(struct restarted_wait *wait, struct live_registers *registers);

// At a stop for a signal, or one that we asked for.
void restart_after_wake(struct restarted_wait *wait, struct live_registers *registers);

// Notes the call that the thread is in, of which AArch64 will have lost a part once it is woken.
void restart_foresee_wake(struct restarted_wait *wait, int tid);

bool restart_needs_calls(const struct restarted_wait *wait);

// At a stop before or after a system call.
void restart_at_call(struct restarted_wait *wait, const struct live_registers *registers);
