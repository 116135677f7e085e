/* follow.h: supervises a command as the recipe in its settings says, if there is one.
 *
 * All that is done to the command is something that a kernel or a C library could have done.
 * Pauses need x86, and a layout or a fill x86-64. */
#pragma once

#include "tool/control/supervise/supervise.h"

// As supervise(), and sets the result's `pauses`.
bool supervise_with_recipe(struct arena *arena, const struct supervise_options *options,
                           struct supervise_result *result, struct error *err);

// Afterwards, if nothing went wrong and the user's recipe had no fair chance: advises of that.
void recipe_advise(struct arena *arena, const struct run_settings *settings,
                   struct supervise_result *result);
