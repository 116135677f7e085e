/* roll_call.h: stops the process's other threads, and learns where they are.
 *
 * Each is sent SIGURG, which the watchdog's handler brings here, and waits in that handler. One
 * that blocks the signal is read from /proc, if it sleeps in a system call.
 *
 * Signals: safe. One roll call at a time. */
#pragma once

#include "engine/unwind/snapshot.h"

// Adds every thread but the snapshot's first and the calling one.
void roll_call_take(struct arena *arena, struct snapshot *snapshot);
void roll_call_dismiss(void);

// For the handler. False if the signal was not for this; else it returns after the dismissal.
bool roll_call_answer(const void *context);

// A thread's name, from /proc; or NULL.
const char *roll_call_name(struct arena *arena, int id);
