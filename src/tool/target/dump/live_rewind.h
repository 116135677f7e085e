/* live_rewind.h: has a system call made again where the kernel will not do it for a tracer.
 *
 * On AArch64 the kernel has settled a call's fate, and forgotten the call, before the thread stops
 * for a signal. The result has also taken the place of the first argument, which must be learned in
 * some other way. The kernel's own copy is shown only during the call, and today's kernels
 * overwrite it if a tracer marks the thread as being in one. */
#pragma once

#include "tool/target/dump/live_proc.h"
#include "tool/target/dump/live_thread.h"

// A thread's call, as it was before the thread was woken.
struct seen_call {
    bool is_seen;
    int sleeps;
    struct proc_call call;
};

struct seen_call live_see_call(int tid);

// Whether a signal's handler will run as soon as the stopped thread goes on.
bool live_handler_is_due(int tid);

// For a wait that is broken. False if the argument cannot be learned.
bool live_rewind_call(struct live_registers *registers, const struct seen_call *seen);

// Tells the socket by elimination, so the caller must know that no handler has ended the wait.
bool live_rewind_socket_call(struct live_registers *registers);

// Has a wait return this, whether or not it was to be made again.
void live_end_call(struct live_registers *registers, int result);
