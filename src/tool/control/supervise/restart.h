/* restart.h: hides from a program the wake-ups that only tracing causes.
 *
 * The kernel drops an ignored signal, but not for a traced thread, which it wakes; epoll_wait and
 * its like then fail with EINTR. Such a call is made again. So that a stream of ignored signals
 * cannot put off its time-out for ever, the time is counted from the first of them, and the
 * caller wakes the thread at the deadline. */
#pragma once

#include "tool/target/dump/live_wait.h"

struct restarted_wait {
    double deadline; // 0 unless a call with a time-out has been made again and has not returned
    struct wait_timeout timeout;
    uint64_t pc;
    bool ended_late;      // by enough to tell of; the caller clears it
    bool has_met_handler; // so that a failure may be a true one, which is on its way back
};

// Has the call made again if only tracing woke it, and returns whether it will be.
bool restart_wait(struct restarted_wait *wait, struct live_registers *registers);

// At a stop for a signal, or one that we asked for.
void restart_after_wake(struct restarted_wait *wait, struct live_registers *registers);

// At a stop before or after a system call, which are needed while there is a deadline.
void restart_at_call(struct restarted_wait *wait, const struct live_registers *registers);
