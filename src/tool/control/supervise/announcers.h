/* announcers.h: hears the programs that tell of their own crashes, where their output is not ours.
 *
 * A try's output is captured, but that of `run` goes straight to the user. So this stops at `write`
 * in the compilers that unwind before they exit, and where a sanitizer prints. No other program
 * pays for it. What they say is read as explain/announcement.h reads a try's, and signs alike. */
#pragma once

#include "tool/control/supervise/observer.h"

// By a program's base name and the names of what it is linked to.
bool program_may_announce(const char *name, struct bytes dynamic_names);

struct observer announcers_observer(void);
