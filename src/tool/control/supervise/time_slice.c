#include "tool/control/supervise/time_slice.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SHORTEST_SLICE = 100000 }; // nanoseconds

// The kernel's struct sched_attr, which glibc lacks before 2.41.
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
};

// An older kernel gives the length as 0.
static uint64_t exchange_slice(uint64_t length)
{
    struct scheduling attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
        attributes.policy != SCHED_OTHER || !attributes.runtime)
        return 0;
    uint64_t former = attributes.runtime;
    attributes.runtime = length;
    return syscall(SYS_sched_setattr, 0, &attributes, 0) == 0 ? former : 0;
}

uint64_t time_slice_shorten(void)
{
    // A filter may kill for the call, as systemd's ~@resources does.
    return prctl(PR_GET_SECCOMP) == 0 ? exchange_slice(SHORTEST_SLICE) : 0;
}

void time_slice_restore(uint64_t former)
{
    if (former)
        exchange_slice(former);
}
