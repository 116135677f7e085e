/* strays.h: finds and kills the processes that were let go, and all that they have started.
 *
 * From the first one on we are a subreaper, so that none can leave by outliving its parent. Killing
 * our children then makes theirs ours, until there are none.
 *
 * A zeroed struct is for a run that never kills its tree, and does nothing. */
#pragma once

#include "tool/target/dump/live_proc.h"

struct strays {
    bool is_wanted, is_reaping;
    bool spares_sessions; // since a container's engine starts daemons that others rely on
    id_list others;       // the caller's own children
};

// Before the command is started.
void strays_begin(struct strays *strays, struct arena *arena);
void strays_end(struct strays *strays);

// Before a process is let go.
void strays_expect(struct strays *strays);

// Kills those that can be found now, and returns whether there were any. `refused` gets the id of
// one that we may not kill.
bool strays_kill(const struct strays *strays, int *refused);
