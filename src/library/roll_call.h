/* roll_call.h: stops the process's other threads, and learns where they are.
 *
 * STOP_SIGNAL is sent to the process. The thread that gets it sends it again and then waits in the
 * handler, so it reaches every thread without a list of them, and one that is created later too.
 * One that blocks it by a system call of its own is read from /proc, if it sleeps in the kernel.
 *
 * Signals: safe. One roll call in a process's life. */
#pragma once

#include "engine/unwind/snapshot.h"

// Does not wait for them. The caller has blocked STOP_SIGNAL.
void roll_call_stop(void);

// Stops them if need be, and adds every thread but the snapshot's first and the calling one.
void roll_call_take(struct arena *arena, struct snapshot *snapshot);
void roll_call_dismiss(void);

// If the threads are being stopped, waits for the dismissal. `context` may be NULL.
void roll_call_answer(const void *context);

// A thread's name, from /proc; or NULL.
const char *roll_call_name(struct arena *arena, int id);
