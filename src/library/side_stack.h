/* side_stack.h: runs a job on a stack of its own, since the caller's may be nearly used up.
 *
 * The demangler alone can need 430 KiB. Meanwhile only faults reach the thread: a collector that
 * stopped it there would scan the wrong stack.
 *
 * Signals: safe. */
#pragma once

#include <stdbool.h>

enum { SIGNAL_STACK_SIZE = 64 << 10 };

// False, with the job not run, when there is no memory for a stack. Calls may nest.
bool side_stack_run(void (*job)(void *), void *data);

// Maps a stack now, for a time when that might fail.
bool side_stack_reserve(void);

// Only moves the stack pointer to `top` for the call.
__attribute__((visibility("hidden"))) void call_on_stack(void *data, void (*job)(void *),
                                                         void *top);
