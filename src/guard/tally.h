/* tally.h: counts this process's blocks, for its own core and for the supervisor. */
#pragma once

#include "guard/layout.h"

// From now on the counts also go to this row of the supervisor's file, if that can be opened.
void tally_share(const char *path, uint64_t row);

// Unmaps the rows that a smaller share of the addresses has no room for.
void tally_fit(uint64_t share);

// In the child: it counts from zero, in a row of its own.
void tally_after_fork(void);

void tally_guarded_block(void);
void tally_unguarded_blocks(uint64_t count);
void tally_note(enum guard_event event);
