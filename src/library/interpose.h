/* interpose.h: stands between the program and the functions of libc that set a fault's action,
 * install a seccomp filter or end the process.
 *
 * The preload library exports these under libc's names. The linked library exports none, and
 * redirects the imports of the objects that matter instead.
 *
 * Signals: safe, but for interpose_on and interpose_off. */
#pragma once

#include "library/signals.h"

// The calls of each go to interposed_NAME.
#define INTERPOSED_FUNCTIONS(X)                                                                    \
    X(sigaction)                                                                                   \
    X(signal)                                                                                      \
    X(__sysv_signal)                                                                               \
    X(sigaltstack)                                                                                 \
    X(kill)                                                                                        \
    X(_exit)                                                                                       \
    X(_Exit)                                                                                       \
    X(prctl)                                                                                       \
    X(syscall)

// For the object that holds `address`. With `sees_jumps`, its longjmp ends a call of `claim`.
void interpose_on(uint64_t address, bool sees_jumps);
void interpose_off(void);

// The preload library has its own.
bool interpose_is_preloaded(void);

// Through libc, so that a sanitizer sees it, but past the function that stands in for it.
int libc_sigaction(int signal, const struct kernel_action *action, struct kernel_action *old);
