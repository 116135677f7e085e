/* moved_outcome.h: a try's outcome as it would be had the try run in another folder.
 *
 * A try runs in a scratch copy, perhaps in the place of the original, that is gone by the time
 * anyone reads its report. */
#pragma once

#include "tool/trial/try.h"

// A deep copy, with `to` in place of `from` in every text. NULL if it cannot be made.
const struct try_outcome *outcome_moved(struct arena *arena, const struct try_outcome *outcome,
                                        const char *from, const char *to);
