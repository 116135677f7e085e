/* places.h: names a site so that it can be found in another build, and finds it there.
 *
 * In another build the function must have a line of the same text, or without the source, one at
 * the same distance from its start. Nothing else is guessed: such a place is gone. */
#pragma once

#include "tool/control/pause/sites.h"

typedef VECTOR(struct code_site *) code_sites;

// Its texts live in `arena`.
struct recipe_place place_of_site(struct arena *arena, const struct code_site *site);

// Whether the module is worth opening for the place.
bool place_may_be_in(const struct recipe_place *place, const struct observed_module *module);

// There may be several in another build, as where the function was inlined.
code_sites sites_of_place(struct code_file *file, const struct recipe_place *place);
