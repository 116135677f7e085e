#include "library/watchdog.h"

#include "library/host.h"
#include "library/roll_call.h"
#include "library/signals.h"

#include <setjmp.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { TICK_NS = 250 * 1000 * 1000, PATIENCE_MS = 5000, NO_TIMER = -1 };

struct watched_call {
    sigjmp_buf way_out;
    uint64_t deadline;
    struct watched_call *outer;
};

static atomic_int owner;
static struct watched_call *volatile innermost;
static struct sigaction displaced[NSIG];
static sigset_t watched_signals;
static int timer;

void watchdog_abandon_call(void)
{
    if (owner && owner == thread_id() && innermost)
        siglongjmp(innermost->way_out, CALL_FAULTED);
}

static void abandon_late_call(void)
{
    struct watched_call *late = NULL;
    for (struct watched_call *call = innermost; call; call = call->outer)
        if (clock_ms() >= call->deadline)
            late = call;
    if (late)
        siglongjmp(late->way_out, CALL_HUNG);
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
    KEEP_ERRNO;
    const struct sigaction *action = &displaced[signal];
    if (signal == SIGURG && info->si_code == SI_TIMER && info->si_value.sival_ptr == &timer) {
        if (owner == thread_id())
            abandon_late_call();
        return;
    }
    if (signal == SIGURG && roll_call_answer(context))
        return;
    // A hook may well touch a page that its collector protects.
    if (signal != SIGURG && !(signal_is_protection_fault(info) && signal_has_handler(action)))
        watchdog_abandon_call();
    if (signal_has_handler(action))
        signal_call_handler(action, info, context);
    else if (signal != SIGURG && (action->sa_handler == SIG_DFL || info->si_code > 0))
        signal_resend(action, info);
}

// By system calls, since libc's timer_create may allocate.
static void start_timer(void)
{
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG, .sigev_value.sival_ptr = &timer};
    struct itimerspec ticks = {{.tv_nsec = TICK_NS}, {.tv_nsec = TICK_NS}};
    int thread = thread_id();
    memcpy(&event.sigev_notify + 1, &thread, sizeof thread); // libcs differ on this field's name
    if (syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0)
        syscall(SYS_timer_settime, timer, 0, &ticks, NULL);
    else
        timer = NO_TIMER;
}

bool watchdog_start(void)
{
    int self = thread_id(), seen = 0;
    for (uint64_t since = clock_ms(); !atomic_compare_exchange_strong(&owner, &seen, self);
         seen = 0) {
        if (seen == self || clock_ms() - since > PATIENCE_MS)
            return false;
        nap();
    }
    const struct sigaction ours = {.sa_sigaction = on_signal,
                                   .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART};
    sigemptyset(&watched_signals);
    sigaddset(&watched_signals, SIGURG);
    for (size_t i = 0; i < COUNT(fault_signals); i++)
        sigaddset(&watched_signals, fault_signals[i]);
    for (int signal = 1; signal < NSIG; signal++)
        if (sigismember(&watched_signals, signal) == 1 &&
            sigaction(signal, NULL, &displaced[signal]) == 0) // first, for another thread's fault
            sigaction(signal, &ours, NULL);
    start_timer();
    return true;
}

void watchdog_stop(void)
{
    struct sigaction now;
    if (timer != NO_TIMER)
        syscall(SYS_timer_delete, timer);
    for (int signal = 1; signal < NSIG; signal++)
        if (sigismember(&watched_signals, signal) == 1 && sigaction(signal, NULL, &now) == 0 &&
            now.sa_sigaction == on_signal)
            sigaction(signal, &displaced[signal], NULL);
    owner = 0;
}

enum call_outcome watchdog_call(void (*function)(void *), void *data, uint64_t timeout_ms)
{
    if (!owner || owner != thread_id()) {
        function(data);
        return CALL_RETURNED;
    }
    struct watched_call call = {.deadline = clock_ms() + min_u64(timeout_ms, UINT32_MAX),
                                .outer = innermost};
    volatile enum call_outcome outcome = CALL_HUNG;
    sigset_t mask;
    pthread_sigmask(SIG_UNBLOCK, &watched_signals, &mask);
    switch (sigsetjmp(call.way_out, 0)) {
    case 0:
        innermost = &call;
        function(data);
        outcome = CALL_RETURNED;
        break;
    case CALL_FAULTED:
        outcome = CALL_FAULTED;
        break;
    default:
        break;
    }
    innermost = call.outer;
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return outcome;
}
