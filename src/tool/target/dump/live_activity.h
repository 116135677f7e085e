/* live_activity.h: whether a thread sleeps or runs, asked without stopping it. */
#pragma once

#include "tool/target/dump/live_thread.h"

// The system call that a thread is asleep in.
struct live_sleep {
    const struct arch *arch;
    uint64_t number, arguments[CALL_ARGUMENTS];
};

// A stop ends a long write with the count of what had fitted so far.
static inline bool live_write_was_cut_short(const struct live_sleep *call, int64_t result)
{
    return arch_call_kind(call->arch, call->number) == CALL_WRITE && result > 0 &&
           (uint64_t)result < call->arguments[2];
}

// False unless it is asleep in one, or was until we stopped it.
bool live_sleep_read(int tid, struct live_sleep *out);

// What the scheduler has counted for a thread so far.
struct live_usage {
    double time; // of the reading; 0 if there was none
    double processor_seconds;
    int sleeps;
};
struct live_usage live_usage_read(int tid);

// Two readings, between which it can be told how busy the thread was.
struct live_activity {
    struct live_usage first, last;
};

// Its share of one processor in percent, if it never slept; else 0. A last reading that is missing
// is taken now, or as soon as it can tell anything.
unsigned live_activity_share(int tid, struct live_activity *activity);

// Whether the process was made by fork, and has started no program since.
bool live_is_forked(int pid);
