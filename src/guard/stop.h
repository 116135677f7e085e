/* stop.h: ends the process at a misuse that no guard page caught. */
#pragma once

#include "guard/layout.h"

// Set where a supervisor will do the telling.
void stop_silently(void);

// Set where the program means to drop what its streams hold.
void stop_without_flushing(void);

// Leaves the finding for the command to read, and aborts. No lock may be held.
_Noreturn void stop_at(const struct guard_finding *finding, enum guard_moment moment);
