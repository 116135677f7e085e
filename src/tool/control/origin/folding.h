/* folding.h: whether an optimiser has carried a constant to the line that seems to make it.
 *
 * The instructions of `p = NULL; ... use(p)` are those of `use(NULL)`. Only the source and the
 * variables in the debug info tell the two apart. */
#pragma once

#include "tool/control/origin/slice.h"

// For a slice that has ended at a constant. `text` begins with that step's line, and is NULL if
// there is no source. Sets *variable to what may have held the value before, or to NULL.
bool constant_may_be_folded(struct slice *slice, struct replay_step *step, const char *text,
                            const char **variable);
