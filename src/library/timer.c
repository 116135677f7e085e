#include "library/timer.h"

#include "library/host.h"
#include "library/signals.h"

#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static struct kernel_action displaced;
static atomic_uint running;
static atomic_bool has_started;

static void on_signal(int signal, siginfo_t *info, void *context)
{
    KEEP_ERRNO;
    const struct timer *timer = info->si_value.sival_ptr;
    if (info->si_code != SI_TIMER) {
        if (action_has_handler(displaced))
            displaced.handler(signal, info, context);
    } else if (timer && timer->tick) {
        timer->tick(context);
    }
}

void timer_return_signal(void)
{
    if (!running && !(signals_mask(SIG_BLOCK, 0) & MASK_OF(TIMER_SIGNAL)))
        signal_return_reserved(TIMER_SIGNAL, on_signal, &displaced);
}

// The library may be part of a plug-in that is being unloaded.
__attribute__((destructor)) static void before_unloading(void)
{
    if (has_started)
        timer_return_signal();
}

// By system calls, since libc's timer_create may allocate.
static bool start(struct timer *timer, struct sigevent *event, void (*tick)(void *), uint64_t ms)
{
    struct timespec interval = {.tv_sec = (time_t)min_u64(ms / 1000, INT32_MAX),
                                .tv_nsec = (long)(ms % 1000) * 1000000};
    if (syscall(SYS_timer_create, (long)CLOCK_MONOTONIC, event, &timer->id) != 0)
        return false;
    timer->tick = tick;
    running++;
    return syscall(SYS_timer_settime, (long)timer->id, 0L,
                   &(struct itimerspec){.it_interval = interval, .it_value = interval}, NULL) == 0;
}

bool timer_start(struct timer *timer, void (*tick)(void *context), uint64_t interval_ms)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = TIMER_SIGNAL,
                             .sigev_value.sival_ptr = timer};
    int thread = thread_id();
    memcpy(&event.sigev_notify + 1, &thread, sizeof thread); // libcs differ on this field's name
    has_started = true;
    return signal_take_reserved(TIMER_SIGNAL, on_signal, 0, &displaced) &&
           start(timer, &event, tick, interval_ms);
}

static void never_ticks(void *context)
{
}

bool timer_start_fatal(struct timer *timer, uint64_t ms)
{
    return start(timer, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL},
                 never_ticks, ms);
}

void timer_stop(struct timer *timer)
{
    if (!timer->tick)
        return;
    KEEP_ERRNO;
    timer->tick = NULL;
    syscall(SYS_timer_delete, (long)timer->id);
    running--;
}
