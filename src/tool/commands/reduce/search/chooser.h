/* chooser.h: picks the set whose removal will teach the most.
 *
 * Things are lined up from the likeliest to be needed to the least, each after whatever it needs.
 * Any tail of that line can go without leaving a need unmet. The chooser takes the tail that has
 * a nearly even chance of holding nothing needed. Things in a cycle of needs go together. */
#pragma once

#include "tool/commands/reduce/search/need.h"

// It heeds the needs up to `caution`, and starts without the things that are gone.
struct chooser *chooser_new(struct arena *arena, uint32_t count, const need_list *needs,
                            enum caution caution, const bool *gone);

void chooser_remove(struct chooser *chooser, const bool *gone);

uint32_t chooser_count(const struct chooser *chooser);

// How many things were in one cycle with this one, itself included, at the start.
uint32_t chooser_cycle_size(const struct chooser *chooser, uint32_t thing);

// Returns how many it chose, and points at them until the next call. It chooses no set whose
// chance of being removable is below `min_chance`.
uint32_t chooser_choose(struct chooser *chooser, const double *odds, double min_chance,
                        const uint32_t **chosen);
