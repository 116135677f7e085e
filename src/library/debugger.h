/* debugger.h: finds the stack that a debugger's `call` has interrupted.
 *
 * The debugger keeps the stopped thread's pc to itself, and calls from a made-up frame under that
 * thread's red zone. So the stack is picked up again at the first return address whose chain of
 * callers holds together, and the call before that address names the function that was stopped.
 * On AArch64 it is picked up at the record that the frame pointer leads to.
 *
 * Signals: safe, on the side stack. */
#pragma once

#include "library/self.h"

struct debugger_call {
    uint64_t stopped_sp;     // to within 16 bytes below
    struct registers intact; // those of the stopped frame that the debugger has left alone
};

// Whether the function that the snapshot's first thread is in was called by gdb or lldb.
bool debugger_find_call(struct self *self, struct debugger_call *out);

// Registers as at the entry of the stopped function, whose pc is 0 if nothing names it.
bool debugger_find_stopped_frame(struct self *self, const struct debugger_call *call,
                                 struct registers *out);
