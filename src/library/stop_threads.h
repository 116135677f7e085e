/* stop_threads.h: stops the process's other threads, and learns where they are.
 *
 * STOP_SIGNAL is sent to the process. The thread that gets it sends it again and then waits in the
 * handler, so it reaches every thread without a list of them, and one that is created later too.
 * One that blocks it by a system call of its own is read from /proc, if it sleeps in the kernel.
 *
 * Signals: safe. Once in a process's life. */
#pragma once

#include "engine/unwind/snapshot.h"

// Does not wait for them. The caller has blocked STOP_SIGNAL.
void stop_threads_begin(void);

// Stops them if need be, and adds every thread but the snapshot's first and the calling one.
void stop_threads_collect(struct arena *arena, struct snapshot *snapshot);
void stop_threads_resume(void);

// If the threads are being stopped, waits until they are resumed. `context` may be NULL.
void stop_threads_wait(const void *context);

// A thread's name, from /proc; or NULL.
const char *read_thread_name(struct arena *arena, int id);
