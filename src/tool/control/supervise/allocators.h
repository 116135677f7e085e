/* allocators.h: which heaps a program has, and whether the guard heap can stand in for its malloc.
 *
 * Preloading it into the wrong program would bring an error from the loader or a sanitizer. */
#pragma once

#include "engine/base/map.h"
#include "tool/target/dump/live_proc.h"

struct other_heap {
    const char *name;
    bool is_collected;
};

struct allocators {
    const struct message *obstacle; // why its malloc cannot be guarded; or NULL
    VECTOR(const struct other_heap *) others;
};

extern const struct other_heap boehm_heap;

// Why the guard does not see its blocks.
const struct message *other_heap_reason(const struct other_heap *heap);

// Of the program that `pid` has just exec'd. `cache` starts zeroed and lives in `arena`.
struct allocators allocators_of(struct arena *arena, struct map *cache, int pid,
                                const word_list *environment);

// The value that the loader takes, which is the last. NULL if it is not set.
const char *environment_value(const word_list *environment, const char *name);
