/* suspension.h: looks after a crashed process that supervise has left stopped for a debugger.
 *
 * A small guardian process waits for this one to end, however it ends, and then has the crashed
 * process go on to its death, so that none is ever left stopped. */
#pragma once

#include "tool/control/supervise/relay.h"
#include "tool/control/supervise/supervise.h"

struct suspension {
    int guardian_channel; // closing it ends the suspension
    struct relay relay;
};

// Call it at once, then tell the user, then wait.
void suspension_begin(struct suspension *suspension, const struct supervise_result *result);

// Waits for the process and the command to end, and sets the result's wait_status. Ctrl-C, or any
// signal that asks us to end, first ends the suspension.
void suspension_wait(struct suspension *suspension, struct supervise_result *result);
