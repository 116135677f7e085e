/* sandbox.h: keeps the library from making a system call that a seccomp filter would punish.
 *
 * The kernel shows no process its own filters, so each is copied as the program installs it, and
 * run here before every call. A call that would trap or kill fails with ENOSYS instead. The link
 * sends the library's calls through system_calls.c for that.
 *
 * Signals: safe. */
#pragma once

#include "library/bpf.h"

#include <stdbool.h>

// For a filter that the kernel has just accepted. NULL is the strict mode.
void sandbox_add_filter(const struct bpf_program *filter);

// Whether a filter, as yet unchecked by the kernel, would let the call through.
bool sandbox_filter_allows(const struct bpf_program *filter, const struct system_call *call);

bool sandbox_has_filters(void);
bool sandbox_allows(const struct system_call *call);
bool sandbox_punishes(const struct system_call *call); // by a trap or by death

// Whether there may be a filter that was not copied, such as one from before the last exec.
bool sandbox_has_unknown_filter(void);

// These return a negative errno value on failure, and leave errno alone.
long sandbox_call(const struct system_call *call);
long unchecked_call(const struct system_call *call);

// Whether this thread is in sandbox_call, for that call.
bool sandbox_is_calling(long number);

#define SYSTEM_CALL(nr, ...) (&(const struct system_call){.number = nr, .arguments = {__VA_ARGS__}})
