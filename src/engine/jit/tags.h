/* tags.h: a runtime's tagged word as text, from the tags that the runtime has described as data.
 *
 * Signals: safe. */
#pragma once

#include "engine/jit/registry.h"

// A word that no tag matches is shown as an unsigned number. Never NULL.
const char *tags_spell(struct arena *arena, struct memory *memory,
                       const struct registry_runtime *runtime, uint64_t word);
