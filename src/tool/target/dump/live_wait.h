/* live_wait.h: the time-out of a system call that a stopped thread was waiting in.
 *
 * Some waits fail with EINTR whenever a tracer wakes them. live_restart_call has them made again,
 * but the kernel does not tell how long they had lasted, so their time-outs start afresh. */
#pragma once

#include "tool/target/dump/live_thread.h"

enum { NOTICEABLE_TIMEOUT = 1 }; // in seconds; a busy machine may stretch a shorter one as much

struct wait_timeout {
    double seconds; // 0 for none, or none that is known
    int result;     // of the call, when it times out
};

struct wait_timeout live_wait_timeout(const struct live_registers *registers);

// Its SO_RCVTIMEO or SO_SNDTIMEO in seconds, or -1 if that cannot be learned.
double live_socket_timeout(int tid, int fd, int option);

// False for a call such as futex or ppoll, which the kernel makes again unless a handler runs.
bool live_wait_can_break(const struct live_registers *registers);

// Whether the wait has failed with EINTR on AArch64, so that only live_rewind_call can mend it.
bool live_wait_is_broken(const struct live_registers *registers);
