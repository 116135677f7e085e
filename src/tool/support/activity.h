/* activity.h: a progress line for work that cannot say how far it is.
 *
 * Put activity_begin and activity_end around the work. If it lasts a second, a thread shows what is
 * being done and for how long, provided that standard error is a terminal. The line makes way for
 * say() and progress_show(); end it before any other output. Pairs may nest, and the outermost
 * speaks. Do not fork while one is open, except to exec. */
#pragma once

#include "engine/base/macros.h"

// Control characters in the values are escaped.
void activity_begin(const char *format, ...) PRINTF_LIKE(1, 2);
void activity_end(void);

// Takes the line off the screen for half a second.
void activity_make_way(void);
