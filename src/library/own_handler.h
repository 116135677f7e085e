/* own_handler.h: runs the program's own handler of a fault as the kernel would have, and remembers
 * that fault while it runs, since the handler may end the process.
 *
 * Signals: safe. */
#pragma once

#include "library/signals.h"

struct fault_context {
    siginfo_t *info;
    void *context;
};

// Of our handler.
struct caller {
    void *pc, *sp;
};

// If the kernel chose the signal stack only for our sake, this does not return: it runs the handler
// on the interrupted stack, calls `then`, and returns from the signal. False if there is no room
// there, and true if the handler is to be called where we are.
bool own_handler_move(const struct kernel_action *action, struct fault_context fault,
                      struct caller caller, void (*then)(struct fault_context));

// Leaves the handler's mask in place, and returns the one that it found.
signal_mask own_handler_call(const struct kernel_action *action, struct fault_context fault);

// Whether that handler has handed its signal back to ours.
bool own_handler_has_seen(const void *context);

// The fault whose handler this thread is in, or was in at `context` if that is not NULL.
bool own_handler_fault(const void *context, struct fault_context *out);
