/* signals.h: signal masks and actions as the kernel has them, and dying of a signal.
 *
 * Signals: safe. These may change errno. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

enum { FAULT_SIGNAL_COUNT = 7 };
extern const int fault_signals[FAULT_SIGNAL_COUNT];

// glibc and musl keep these two for themselves: no program handles them, and sigfillset leaves
// them out. Each libc's handler ignores one that it did not send.
enum { TIMER_SIGNAL = 32, STOP_SIGNAL = 33 };

typedef uint64_t signal_mask;
#define MASK_OF(signal) (UINT64_C(1) << ((signal)-1))
#define ALL_SIGNALS UINT64_MAX
#define FAULT_MASK                                                                                 \
    (MASK_OF(SIGSEGV) | MASK_OF(SIGBUS) | MASK_OF(SIGILL) | MASK_OF(SIGFPE) | MASK_OF(SIGABRT) |   \
     MASK_OF(SIGTRAP) | MASK_OF(SIGSYS))

// A filter's trap kills if SIGSYS is blocked, so that is held only when it is the one in hand.
#define ALL_BUT_SIGSYS (ALL_SIGNALS & ~MASK_OF(SIGSYS))

static inline signal_mask signals_to_hold(int signal)
{
    return ALL_BUT_SIGSYS | MASK_OF(signal);
}

static inline bool signal_is_fault(int signal)
{
    return signal > 0 && signal <= 64 && FAULT_MASK & MASK_OF(signal);
}

// As sigprocmask, and returns the old mask. libc's would unblock its own signals.
signal_mask signals_mask(int how, signal_mask mask);
signal_mask signals_from_set(const sigset_t *set);
void signals_to_set(signal_mask mask, sigset_t *out);

typedef void signal_handler(int signal, siginfo_t *info, void *context);

struct kernel_action {
    signal_handler *handler;
    unsigned long flags;
    void (*restorer)(void);
    signal_mask mask;
};

// Past libc and its locks. The call has the mark as a fifth argument, which only a filter sees.
enum { OWN_ACTION_MARK = 0x494e5153 };
bool signal_swap_action(int signal, const struct kernel_action *action, struct kernel_action *old);

// For one of libc's own signals, which its sigaction refuses. `old` is kept if it is in place.
bool signal_take_reserved(int signal, signal_handler *handler, signal_mask blocked,
                          struct kernel_action *old);
void signal_return_reserved(int signal, signal_handler *handler, const struct kernel_action *old);

bool signal_is_from_outside(const siginfo_t *info);

// The kernel's form is a fifth of the size of libc's, which counts on a small signal stack.
struct kernel_action action_from_libc(const struct sigaction *action);
void action_to_libc(struct kernel_action action, struct sigaction *out);

static inline bool action_is(struct kernel_action action, sighandler_t disposition)
{
    return (uintptr_t)action.handler == (uintptr_t)disposition;
}

static inline bool action_has_handler(struct kernel_action action)
{
    return !action_is(action, SIG_DFL) && !action_is(action, SIG_IGN);
}

// For a handler that is about to return: the thread then dies of the signal, with its original
// registers. `is_reset` says that the kernel has already put the default action back.
void signal_die(siginfo_t *info, void *context, bool is_reset);

// Kills the process at once, from any thread.
void signal_die_now(int signal);

static inline bool signal_is_protection_fault(const siginfo_t *info)
{
    return info->si_signo == SIGSEGV && info->si_code == SEGV_ACCERR;
}
