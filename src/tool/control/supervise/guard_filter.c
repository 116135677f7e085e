#include "tool/control/supervise/guard_filter.h"

#include "tool/target/dump/live_proc.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POPULATE_WRITE = 23, GUARD_INSTALL = 102, GUARD_REMOVE = 103, CALL_PROCESS_MADVISE = 440 };

// An error does no harm, so it is enough to live through them. None has anything to work on.
static _Noreturn void make_the_guards_calls(void)
{
    static const long advice[] = {POPULATE_WRITE, GUARD_INSTALL, GUARD_REMOVE};
    prctl(PR_SET_DUMPABLE, 0);
    for (size_t i = 0; i < COUNT(advice); i++) {
        syscall(SYS_madvise, 0L, 0L, advice[i]);
        syscall(CALL_PROCESS_MADVISE, -1L, 0L, 0L, advice[i], 0L);
    }
    syscall(SYS_munlock, 0L, 0L);
    syscall(SYS_gettid);
    syscall(SYS_sched_yield);
    _exit(0);
}

enum guard_inherited_filter own_filter_try(void)
{
    if (!proc_status_number(getpid(), "Seccomp"))
        return FILTER_NONE;
    int status, child = fork();
    if (child == 0)
        make_the_guards_calls();
    return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0
               ? FILTER_TRIED
               : FILTER_UNKNOWN;
}

enum guard_inherited_filter inherited_filter_of(int pid, enum guard_inherited_filter own)
{
    if (!proc_status_number(pid, "Seccomp"))
        return FILTER_NONE;
    bool is_same = own != FILTER_NONE && proc_status_number(pid, "Seccomp_filters") ==
                                             proc_status_number(getpid(), "Seccomp_filters");
    return is_same ? own : FILTER_UNKNOWN;
}
