/* allocators.h: which heaps a program has, and whether the guard heap can stand in for its malloc.
 *
 * Preloading it into the wrong program would bring an error from the loader or a sanitizer. */
#pragma once

#include "engine/base/map.h"
#include "tool/target/dump/live_proc.h"

struct other_heap {
    const char *name, *reason;
};

struct allocators {
    const char *obstacle; // why its malloc cannot be guarded; or NULL
    VECTOR(const struct other_heap *) others;
};

extern const struct other_heap boehm_heap;

// Of the program that `pid` has just exec'd. `cache` starts zeroed and lives in `arena`.
struct allocators allocators_of(struct arena *arena, struct map *cache, int pid,
                                const word_list *environment);

// The value that the loader takes, which is the last. NULL if it is not set.
const char *environment_value(const word_list *environment, const char *name);
