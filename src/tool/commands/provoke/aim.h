/* aim.h: the one time that a failure was seen, as a guide to its return. */
#pragma once

#include "tool/control/recipe/log.h"
#include "tool/explain/examine.h"

// From a saved report or answer, a core or a bundle: the process that crashed or hung. NULL on
// failure.
const struct report_process *aim_read(struct arena *arena, const char *path,
                                      const struct examine_options *options, struct error *err);

// 1 for a site that has nothing to do with the target's stacks, and otherwise more.
double aim_factor(const struct report_process *target, const struct recipe_place *place,
                  const struct surveyed_site *site);

// Whether the two failed in the same way.
bool aim_is_hit(const struct report_process *target, const struct report_process *process);

bool process_hangs(const struct report_process *process);
