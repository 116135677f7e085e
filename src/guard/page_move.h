/* page_move.h: moves a page from one slot to another, which is cheaper than to have the kernel free
 * one and provide one.
 *
 * It takes a userfaultfd (Linux 6.8), through which no fault is ever handled. So that the program
 * does not come upon that descriptor, only a process that has freed very many blocks opens one, its
 * number is out of the way, and it is closed before the program lists a folder or asks about it. */
#pragma once

#include "guard/state.h"

// Counts a page that is about to be given up, and says whether to try to move it. This and
// page_move need LOCK_SLOTS.
bool page_move_is_worthwhile(void);

// `to` is an open page that has never been touched. False if nothing has changed, as for a page
// that is locked, protected or shared with a child.
bool page_move(uintptr_t from, uintptr_t to);

// These close the descriptor: for a while, or for good.
void page_move_hide(void);
void page_move_hide_from(int fd); // if that is its number
void page_move_stop(void);

void page_move_after_fork(void);
