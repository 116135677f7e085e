/* callers.h: questions about the calls that this thread is in.
 *
 * A handler that has left by longjmp leaves no other sign that it is over. `context` is a
 * ucontext_t to start from, or NULL for the caller.
 *
 * Signals: safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Whether a handler is still running that interrupted the instruction at `pc`.
bool callers_include_interrupted(const void *context, uint64_t pc);

bool callers_include_abort(const void *context);
