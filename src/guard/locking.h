/* locking.h: keeps the guard's memory out of mlockall's reach.
 *
 * A locked page cannot take a marker, and a page for each block would use up RLIMIT_MEMLOCK. */
#pragma once

#include "guard/state.h"

// Does the program's mlockall by way of `real`.
int locking_lock_all(int flags, int (*real)(int flags));

// Whether new mappings are locked, as far as is known.
bool locking_is_on(void);

// They have turned out to be, after a call that went unseen.
void locking_note_on(void);

// As kernel_map, but never locked.
uintptr_t locking_map(uintptr_t hint, size_t size, int protection, int flags);

// Names memory of the guard's that is in no span, or gives it another size. A new range needs
// LOCK_SPACE, once there may be threads.
void locking_exempt(uintptr_t start, size_t size);
