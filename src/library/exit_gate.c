#include "library/exit_gate.h"

#include "library/host.h"
#include "library/sandbox.h"
#include "library/signals.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ALL_THREADS = 1, SPEC_ALLOW = 4, NEW_LISTENER = 8, FAIL_WITH_ESRCH = 16 };
enum { CLONE3 = 435, FIRST_ARGUMENT = 16, FIFTH_ARGUMENT = 48, FIRST_HIGH_DESCRIPTOR = 3 };

#define ANSWER(number, action)                                                                     \
    {.code = BPF_IF_EQUAL, .k = (number), .if_false = 1},                                          \
    {                                                                                              \
        .code = BPF_RETURN, .k = (action)                                                          \
    }

// A child would inherit the filter, and wait for ever. Without clone3, libc turns to clone.
static const struct bpf_instruction instructions[] = {
    {.code = BPF_LOAD},
    ANSWER(SYS_exit_group, SECCOMP_NOTIFY),
    ANSWER(SYS_execve, SECCOMP_NOTIFY),
    ANSWER(SYS_execveat, SECCOMP_NOTIFY),
#ifdef SYS_fork
    ANSWER(SYS_fork, SECCOMP_NOTIFY),
    ANSWER(SYS_vfork, SECCOMP_NOTIFY),
#endif
    ANSWER(CLONE3, SECCOMP_ERRNO | ENOSYS),
    // From glibc 2.41 on, abort() resets the action without ever unblocking the old handler.
    {.code = BPF_IF_EQUAL, .k = SYS_rt_sigaction, .if_false = 4},
    {.code = BPF_LOAD, .k = FIRST_ARGUMENT},
    {.code = BPF_IF_EQUAL, .k = SIGABRT, .if_false = 6},
    {.code = BPF_LOAD, .k = FIFTH_ARGUMENT},
    {.code = BPF_IF_EQUAL, .k = OWN_ACTION_MARK, .if_true = 4, .if_false = 3},
    {.code = BPF_IF_EQUAL, .k = SYS_clone, .if_false = 3},
    {.code = BPF_LOAD, .k = FIRST_ARGUMENT},
    {.code = BPF_IF_ANY_BIT, .k = CLONE_THREAD, .if_true = 1},
    {.code = BPF_RETURN, .k = SECCOMP_NOTIFY},
    {.code = BPF_RETURN, .k = SECCOMP_ALLOW},
};

static volatile bool is_closed;

static bool child_survives_seccomp(void)
{
    enum { NO_CORE_EVEN_TO_A_PIPE = 1, NO_OPERATION = 0xffff };
    int status = -1;
    long child = syscall(SYS_clone, 0L, NULL, NULL, NULL, NULL);
    if (child == 0) {
        struct rlimit limit = {.rlim_cur = NO_CORE_EVEN_TO_A_PIPE,
                               .rlim_max = NO_CORE_EVEN_TO_A_PIPE};
        signals_mask(SIG_SETMASK, ALL_SIGNALS);
        syscall(SYS_prlimit64, 0L, (long)RLIMIT_CORE, &limit, NULL);
        syscall(SYS_seccomp, (long)NO_OPERATION, 0L, NULL);
        unchecked_call(SYSTEM_CALL(SYS_exit_group, 0));
    }
    return child > 0 && syscall(SYS_wait4, child, &status, (long)__WALL, NULL) == child &&
           status == 0;
}

void exit_gate_close(bool is_needed)
{
    struct bpf_program gate = {.length = COUNT(instructions), .instructions = instructions};
    if (sandbox_has_unknown_filter() && !(is_needed && child_survives_seccomp()))
        return;
    syscall(SYS_prctl, (long)PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L);
    long listener =
        syscall(SYS_seccomp, (long)SECCOMP_SET_FILTER,
                (long)(ALL_THREADS | SPEC_ALLOW | NEW_LISTENER | FAIL_WITH_ESRCH), &gate);
    is_closed = listener >= 0;
    if (is_closed && listener < FIRST_HIGH_DESCRIPTOR && // a closed stream stays closed
        syscall(SYS_fcntl, listener, (long)F_DUPFD_CLOEXEC, (long)FIRST_HIGH_DESCRIPTOR) >= 0)
        close((int)listener);
}

bool exit_gate_is_closed(void)
{
    return is_closed;
}
