#include "library/actions.h"

#include "library/host.h"
#include "library/interpose.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

enum { VERSIONS = 4 };

// A handler may be reading one version while another thread writes the next.
static struct kept_action {
    struct kernel_action versions[VERSIONS];
    atomic_uint written, current;
    bool is_reset_on_delivery;
} all_kept[FAULT_SIGNAL_COUNT];

static signal_handler *front;
static bool front_has_claim;
static atomic_bool is_installed;

static struct kept_action *kept(int signal)
{
    return &all_kept[__builtin_popcountll(FAULT_MASK & (MASK_OF(signal) - 1))];
}

struct kernel_action actions_get(int signal)
{
    return kept(signal)->versions[kept(signal)->current];
}

static void keep(int signal, const struct kernel_action *action)
{
    unsigned index = ++kept(signal)->written % VERSIONS;
    kept(signal)->versions[index] = *action;
    kept(signal)->current = index;
}

// Always on the signal stack: the interrupted one may have overflowed, or have room for the
// program's handler alone.
static int stand_in_front(int signal)
{
    struct kernel_action theirs = actions_get(signal);
    struct kernel_action ours = {.handler = front, .flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK};
    if (action_is(theirs, SIG_IGN) && !front_has_claim)
        return libc_sigaction(signal, &theirs, NULL);
    bool has_handler = action_has_handler(theirs);
    ours.flags |= (has_handler ? theirs.flags : ~0UL) & SA_RESTART;
    if (kept(signal)->is_reset_on_delivery && !has_handler)
        ours.flags |= SA_RESETHAND;
    if (!front_has_claim)
        ours.mask = signals_to_hold(signal);
    return libc_sigaction(signal, &ours, NULL);
}

// A child of vfork has actions of its own, but would write them into its parent's memory. There
// libc's record of the thread's ID, which is in the ID of its clock, is still the parent's.
static bool is_owner(void)
{
    enum { CLOCK_KIND_BITS = 3 };
    KEEP_ERRNO;
    clockid_t clock;
    int id = thread_id();
    return id <= 0 || pthread_getcpuclockid(pthread_self(), &clock) != 0 ||
           ~(clock >> CLOCK_KIND_BITS) == id;
}

bool actions_are_kept(int signal)
{
    return is_installed && signal_is_fault(signal);
}

int actions_change(int signal, const struct kernel_action *action, struct kernel_action *old)
{
    struct kernel_action before;
    if (libc_sigaction(signal, NULL, &before) != 0)
        return -1;
    // A handler that got in front of ours hands its signals on to the action that is kept.
    bool is_displaced = before.handler != front && action_has_handler(before);
    if (before.handler == front)
        before = actions_get(signal);
    int result = 0;
    if (action && action->handler == front) {
        result = stand_in_front(signal);
    } else if (action && (!is_owner() || (is_displaced && action_has_handler(*action)))) {
        result = libc_sigaction(signal, action, NULL);
    } else if (action) {
        keep(signal, action);
        result = stand_in_front(signal);
        if (result != 0)
            keep(signal, &before);
    }
    if (old && result == 0)
        *old = before;
    return result;
}

struct kernel_action actions_take(int signal)
{
    struct kernel_action action = actions_get(signal), reset = action;
    reset.handler = NULL;
    if (action_has_handler(action) && action.flags & SA_RESETHAND)
        keep(signal, &reset);
    return action;
}

void actions_reclaim(int signal)
{
    struct kernel_action now;
    if (is_installed && libc_sigaction(signal, NULL, &now) == 0 && action_is(now, SIG_DFL))
        actions_change(signal, &now, NULL);
}

void actions_before_filter(const struct bpf_program *filter)
{
    struct kernel_action now;
    for (size_t i = 0; is_installed && !front_has_claim && i < COUNT(fault_signals); i++) {
        int signal = fault_signals[i];
        if (sandbox_filter_allows(filter,
                                  SYSTEM_CALL(SYS_rt_sigaction, signal, (long)&now, 0, 8)) ||
            libc_sigaction(signal, NULL, &now) != 0 || now.handler != front)
            continue;
        kept(signal)->is_reset_on_delivery = signal == SIGABRT || signal == SIGSYS;
        stand_in_front(signal);
    }
}

bool actions_is_reset_on_delivery(int signal)
{
    return kept(signal)->is_reset_on_delivery;
}

void actions_install(signal_handler *handler, bool has_claim)
{
    front = handler;
    front_has_claim = has_claim;
    interpose_on(getauxval(AT_PHDR), false);
    for (size_t i = 0; i < COUNT(fault_signals); i++) {
        struct kernel_action now;
        int signal = fault_signals[i];
        if (libc_sigaction(signal, NULL, &now) != 0)
            continue;
        if (now.handler != front) {
            if (action_has_handler(now))
                interpose_on((uintptr_t)now.handler, false);
            if (is_installed && action_has_handler(now))
                continue; // it came after ours, and may hand its signals on
            keep(signal, &now);
        }
        stand_in_front(signal);
    }
    is_installed = true;
}

void actions_uninstall(void)
{
    is_installed = false;
    for (size_t i = 0; front && i < COUNT(fault_signals); i++) {
        int signal = fault_signals[i];
        struct kernel_action now, theirs = actions_get(signal);
        if (libc_sigaction(signal, NULL, &now) == 0 && now.handler == front)
            libc_sigaction(signal, &theirs, NULL);
    }
    interpose_off();
}
