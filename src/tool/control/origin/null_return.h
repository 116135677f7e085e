/* null_return.h: which `return NULL` an optimised function took.
 *
 * An optimiser gives the instruction that makes the NULL the line of any statement near it, and may
 * make one instruction serve several returns. The source shows which lines could have made it. */
#pragma once

#include "engine/report/analysis.h"
#include "tool/control/origin/scenery.h"
#include "tool/explain/source_file.h"

struct null_return {
    unsigned line; // the only one that could, where the origin's cannot; or 0
    bool is_one_of_several;
};

// For the step that made the constant. `file` is the origin's.
struct null_return null_return_at(struct scenery *scenery, struct analysis *analysis,
                                  struct replay_step *step, struct source_file *file,
                                  const struct report_origin *origin);
