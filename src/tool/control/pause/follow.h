/* follow.h: supervises a command as the recipe in its settings says, if there is one.
 *
 * All that is done to the command is something that a kernel or a C library could have done.
 * Pauses need x86, and a layout or a fill x86-64. */
#pragma once

#include "tool/control/supervise/supervise.h"

// As supervise(), and sets the result's `pauses`.
bool supervise_with_recipe(struct arena *arena, const struct supervise_options *options,
                           struct supervise_result *result, struct error *err);

// Afterwards, with a user's recipe: the process that is known to hang, and not only to be slow.
// Else NULL.
struct report_process *recipe_hung_process(const struct run_settings *settings,
                                           const struct supervise_result *result);

// Afterwards: notes if the user's recipe had no fair chance, and advises of that unless there is a
// report.
void recipe_advise(struct arena *arena, const struct run_settings *settings,
                   struct supervise_result *result);
