/* init.h: the guard heap's start, its forks and its last check.
 *
 * Other libraries allocate before this one's constructor runs, so the first call starts it. */
#pragma once

#include <stdbool.h>

extern __attribute__((visibility("hidden"))) bool guard_has_started;

void guard_start(void);

// False in a child of vfork, which has only borrowed the heap.
bool guard_owns_heap(void);

void guard_before_exec(void);
