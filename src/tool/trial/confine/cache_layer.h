/* cache_layer.h: keeps what one confined try added to the user's build caches, for later tries.
 *
 * Without it, a build whose cache is cold would start from nothing in every try. A layer is a
 * folder that is only read once it is made, so every try that has it sees the same. Only caches
 * that go by contents are layered, as one that goes by times of change could hide an edit. */
#pragma once

#include "engine/base/vector.h"

// The real paths of the user's caches, none within another. They need not exist.
text_list cache_folders(struct arena *arena);

// The name within a layer of the part for one of them.
const char *cache_layer_part(struct arena *arena, const char *cache);

// Copies an overlay's upper folder into a layer, as that part. Both folders are descriptors.
// Returns how many bytes that took, or -1.
int64_t cache_layer_save(int store, const char *upper, int layer, const char *part);
