/* pace.h: decides when to poll for the next event instead of sleeping.
 *
 * A traced process stands still until we wake up, and waking an idle processor takes longer than
 * all our work on the event. So during a flood of signals in one thread we poll, which then costs
 * less than sleeping; but only on a processor that nothing else wants and that no quota pays for.
 *
 * A zeroed pace is ready for use. */
#pragma once

#include <stdbool.h>

struct pace {
    double last_event, poll_until;
    int flooding_thread, flood_length;
    double spare_known_until;
    bool has_spare_processor;
    int processors; // that polling may count on: 0 until known, and 1 under a quota
};

// Takes what waitpid gave.
void pace_note_event(struct pace *pace, int tid, int status);
bool pace_should_poll(struct pace *pace);
