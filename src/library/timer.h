/* timer.h: interrupts the calling thread at intervals, even if it blocks every signal that libc
 * lets it. It takes no signal or timer that a program can use.
 *
 * Signals: safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Zeroed, it is stopped.
struct timer {
    void (*tick)(void *context); // runs in a signal handler, and may leave by siglongjmp
    int id;
};

bool timer_start(struct timer *timer, void (*tick)(void *context), uint64_t interval_ms);
void timer_stop(struct timer *timer);

// Gives the signal back to libc, unless a timer may yet send it.
void timer_return_signal(void);

// Sends SIGKILL to the process after that time, unless it is stopped first.
bool timer_start_fatal(struct timer *timer, uint64_t ms);
