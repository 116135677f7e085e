/* progress.h: one live line on standard error about a long job.
 *
 * On a terminal the line is redrawn in place, at most ten times a second. Elsewhere, as in a CI
 * log, a new line comes every half minute. A zeroed struct is ready. */
#pragma once

#include "engine/base/arena.h"

struct progress {
    double next_time; // of the next drawing; 0 before the first call
    bool on_terminal, visible;
};

// Whether it is time to draw. Ask first if the line costs anything to work out.
bool progress_is_due(struct progress *progress);

// Draws the line if it is due. Control characters in the values are escaped.
void progress_show(struct progress *progress, const char *format, ...) PRINTF_LIKE(2, 3);

// Takes the line off the screen. Call it before any other output, and at the end.
void progress_clear(struct progress *progress);

// "12 ms", "3.4 s", "5 min" or "2 h 10 min".
const char *duration_text(struct arena *arena, double seconds);
