/* parked.h: threads that libinquest has stopped for its report, as a core or a tracer finds them.
 *
 * Such a thread waits on a futex inside a signal handler. The call's unused last two arguments are
 * the address of the sigcontext that was interrupted, and PARKED_MARK. Another version may read a
 * core, so that is a promise.
 *
 * Signals: safe. */
#pragma once

#include "engine/unwind/snapshot.h"

#define PARKED_MARK UINT64_C(0x64656b7261706e69) // "inparked"

// Puts a parked thread back where it was when it was stopped. Any other is left alone.
void parked_thread_restore(const struct arch *arch, struct memory *memory,
                           struct thread_state *thread);
