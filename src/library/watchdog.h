/* watchdog.h: calls a function that may fault or hang, and gets back from it either way.
 *
 * While it is on, its handlers stand in front of the program's and pass on whatever is not its
 * own.
 *
 * Signals: safe. Threads: one has it at a time. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

enum call_outcome { CALL_RETURNED, CALL_FAULTED, CALL_HUNG };

// False if another thread keeps it for too long, or this one has it already.
bool watchdog_start(void);
void watchdog_stop(void);

// False where a sandbox forbids timers, so that a call that hangs is not abandoned.
bool watchdog_keeps_time(void);

// Calls may nest. On a thread that does not have the watchdog, this is a plain call.
enum call_outcome watchdog_call(void (*function)(void *), void *data, uint64_t timeout_ms);

// For a handler that has found a fault to be real. Returns only if no watched call made it.
void watchdog_abandon_call(void);
