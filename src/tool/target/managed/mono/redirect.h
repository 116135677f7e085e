/* redirect.h: the fault behind a call that Mono faked.
 *
 * On x86-64, Mono's SIGSEGV handler returns at once, into a call that it plants on the faulting
 * stack, and aborts from there. So the core says SIGABRT and the stack has no signal frame. The
 * true registers are in a MonoContext, and the kernel's frame lives on in the alternate stack. */
#pragma once

#include "tool/target/managed/mono/runtime.h"

// If the call to `frame` was faked, makes `caller` the frame that faulted.
void redirect_undo(struct mono *mono, const struct thread_state *thread, const struct frame *frame,
                   struct frame *caller);
