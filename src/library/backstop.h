/* backstop.h: kills the process if its report outlasts a deadline that the watchdog cannot enforce.
 *
 * A hook may block even libc's own signals or end its thread, and a sandbox may forbid timers. So
 * a thread of our own waits, and then dies of the crash's signal. Failing that, SIGKILL comes.
 *
 * Signals: safe. One at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void backstop_start(int signal, uint64_t timeout_ms);
void backstop_stop(void);

bool backstop_is_thread(int id);
