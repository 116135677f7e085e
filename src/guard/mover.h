/* mover.h: moves a page from one slot to another, which is cheaper than to have the kernel free
 * one and provide one.
 *
 * It takes a userfaultfd (Linux 6.8), through which no fault is ever handled. That is a descriptor
 * which the program could notice, so only a process that has freed very many blocks opens one, and
 * the program may close it or reuse its number. Needs LOCK_SLOTS. */
#pragma once

#include "guard/heap.h"

// Counts a page that is about to be given up, and says whether to try to move it.
bool mover_is_worthwhile(void);

// `to` is an open page that has never been touched. False if nothing has changed, as for a page
// that is locked, protected or shared with a child.
bool mover_move(uintptr_t from, uintptr_t to);

void mover_after_fork(void);
