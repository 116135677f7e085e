#include "library/backstop.h"

#include "library/host.h"
#include "library/sandbox.h"
#include "library/signals.h"
#include "library/timer.h"

#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { STACK_SIZE = 16 << 10, EXIT_WAIT_MS = 100 };

static atomic_int is_on, thread;
static int fatal_signal;
static uint64_t deadline;
static struct timer timer;

// It shares the crashed thread's errno, so it leaves that alone while it waits.
static int wait_and_kill(void *unused)
{
    for (uint64_t now; is_on && (now = clock_ms()) < deadline;) {
        struct timespec rest = {.tv_sec = (time_t)((deadline - now) / 1000),
                                .tv_nsec = (long)((deadline - now) % 1000) * 1000000};
        sandbox_call(SYSTEM_CALL(SYS_futex, (long)&is_on, FUTEX_WAIT_PRIVATE, 1, (long)&rest));
    }
    if (is_on)
        signal_die_now(fatal_signal);
    return 0;
}

void backstop_start(int signal, uint64_t timeout_ms)
{
    if (atomic_exchange(&is_on, 1))
        return;
    fatal_signal = signal;
    deadline = clock_ms() + min_u64(timeout_ms, UINT32_MAX);
    signal_mask mask = signals_mask(SIG_SETMASK, ALL_BUT_SIGSYS);
    char *stack =
        mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stack == MAP_FAILED ||
        !thread_clone(wait_and_kill, NULL, stack + STACK_SIZE,
                      CLONE_FILES | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID, (int *)&thread))
        timer_start_fatal(&timer, timeout_ms);
    signals_mask(SIG_SETMASK, mask);
}

void backstop_stop(void)
{
    if (!atomic_exchange(&is_on, 0))
        return;
    timer_stop(&timer);
    syscall(SYS_futex, &is_on, (long)FUTEX_WAKE_PRIVATE, 1L);
    for (uint64_t since = clock_ms(); thread && clock_ms() - since < EXIT_WAIT_MS;)
        nap(); // so that the core does not show it
}

bool backstop_is_thread(int id)
{
    return id == thread;
}
