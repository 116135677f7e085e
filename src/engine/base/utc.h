/* utc.h: a time as text.
 *
 * Signals: safe. */
#pragma once

#include "engine/base/arena.h"

// Seconds since 1970, as "2027-01-02T16:49:01Z".
const char *utc_text(struct arena *arena, int64_t time);
