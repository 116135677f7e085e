/* system_calls.h: what each system call of x86-64 Linux does to its caller's memory.
 *
 * Only the frequent ones need be known, since any other is answered with a barrier. `entry` is the
 * thread at the stop before the call. */
#pragma once

#include "tool/control/replay/recording.h"

enum system_call_role {
    ROLE_MAY_BLOCK, // so other threads must run meanwhile
    ROLE_QUICK,
    ROLE_MAPS, // quick too, and changes the mappings or starts a task
    ROLE_SETS_THREAD_POINTER,
    ROLE_REGISTERS_RSEQ,
    ROLE_ENDS_THREAD,
};

enum system_call_role system_call_role(const struct cpu_state *entry);

// Whether it may have mapped memory that others see too.
bool system_call_shares_memory(const struct cpu_state *entry);

// Logs its effects in the stretch that follows it. False if they are not known. `brk` is the end
// of the heap, or 0. With `spares_mprotect`, nothing may be made writable in a replay.
struct call_context {
    int tid;
    uint64_t brk;
    bool spares_mprotect;
};
bool system_call_log(struct recording *recording, struct call_context *context,
                     const struct cpu_state *entry, int64_t result, struct run_stretch *stretch);

// Such as "read"; NULL if it is not known.
const char *system_call_name(int number);
