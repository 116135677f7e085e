#include "library/watchdog.h"

#include "library/handler.h"
#include "library/host.h"
#include "library/interpose.h"
#include "library/signals.h"
#include "library/timer.h"

#include <setjmp.h>
#include <stdatomic.h>

enum { TICK_MS = 250, WAIT_MS = 5000 };

struct watched_call {
    sigjmp_buf way_out;
    uint64_t deadline;
    struct watched_call *outer;
};

static atomic_int owner;
static struct watched_call *volatile innermost;
static struct kernel_action displaced[SIGSYS + 1];
static struct timer timer;
static bool keeps_time;

void watchdog_abandon_call(void)
{
    if (owner && owner == thread_id() && innermost)
        siglongjmp(innermost->way_out, CALL_FAULTED);
}

static void abandon_late_call(void *context)
{
    struct watched_call *late = NULL;
    for (struct watched_call *call = innermost; call; call = call->outer)
        if (clock_ms() >= call->deadline)
            late = call;
    if (late)
        siglongjmp(late->way_out, CALL_HUNG);
}

// A hook may well touch a page that its collector protects. Our own handler asks `claim`.
static bool may_be_mended(const struct kernel_action *action, const siginfo_t *info)
{
    return signal_is_protection_fault(info) && action_has_handler(*action);
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
    const struct kernel_action *action = &displaced[signal];
    if (refuse_trapped_call(info, context, false) ||
        refuse_trapped_call(info, context, owner == thread_id()))
        return;
    if (!may_be_mended(action, info) && !signal_is_from_outside(info))
        watchdog_abandon_call();
    if (action_has_handler(*action)) {
        signals_mask(SIG_BLOCK, action->mask);
        action->handler(signal, info, context);
    } else if (action_is(*action, SIG_DFL) || info->si_code > 0) {
        handler_before_change();
        signal_die(info, context, false);
    }
}

bool watchdog_start(void)
{
    int self = thread_id(), seen = 0;
    for (uint64_t since = clock_ms(); !atomic_compare_exchange_strong(&owner, &seen, self);
         seen = 0) {
        if (seen == self || clock_ms() - since > WAIT_MS)
            return false;
        nap();
    }
    const struct kernel_action ours = {.handler = on_signal,
                                       .flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART};
    for (size_t i = 0; i < COUNT(fault_signals); i++) {
        int signal = fault_signals[i];
        if (libc_sigaction(signal, NULL, &displaced[signal]) == 0) // first, for another's fault
            libc_sigaction(signal, &ours, NULL);
    }
    keeps_time = timer_start(&timer, abandon_late_call, TICK_MS);
    return true;
}

void watchdog_stop(void)
{
    struct kernel_action now;
    timer_stop(&timer);
    for (size_t i = 0; i < COUNT(fault_signals); i++) {
        int signal = fault_signals[i];
        if (libc_sigaction(signal, NULL, &now) == 0 && now.handler == on_signal)
            libc_sigaction(signal, &displaced[signal], NULL);
    }
    owner = 0;
}

bool watchdog_keeps_time(void)
{
    return keeps_time;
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
    signal_mask mask = signals_mask(SIG_UNBLOCK, FAULT_MASK | MASK_OF(TIMER_SIGNAL));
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
    signals_mask(SIG_SETMASK, mask);
    return outcome;
}
