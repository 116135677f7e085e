/* own_handler.h: runs the program's own handler of a fault as the kernel would have, and remembers
 * that fault while it runs, since the handler may end the process.
 *
 * Signals: safe. */
#pragma once

#include "library/signals.h"

struct fault_context {
    siginfo_t *info;
    void *context;
    void *return_address; // of our handler
};

// False, with nothing done, if the kernel would have found no room for it on the stack. It
// leaves the handler's mask in place, and gives the one that it found.
bool own_handler_run(const struct kernel_action *action, struct fault_context fault,
                     signal_mask *found);

// Whether that handler has handed its signal back to ours.
bool own_handler_has_seen(const void *context);

// The fault whose handler this thread is in, or was in at `context` if that is not NULL.
bool own_handler_fault(const void *context, struct fault_context *out);
