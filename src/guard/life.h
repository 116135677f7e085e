/* life.h: the guard heap's start, its forks and its last check.
 *
 * Other libraries allocate before this one's constructor runs, so the first call starts it. */
#pragma once

#include <stdbool.h>

extern __attribute__((visibility("hidden"))) bool life_has_started;

void life_start(void);

// False in a child of vfork, which has only borrowed the heap.
bool life_owns_heap(void);

void life_before_exec(void);
