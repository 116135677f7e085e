/* waiting.h: whether threads can go on by themselves, asked without stopping them. */
#pragma once

#include "tool/control/supervise/tree.h"

// For the tasks of a process, or with NULL of the whole tree, but for those that are held: 0 if one
// runs or will wake by itself. They are looked at in turn, so they are sure to be idle only once
// the same number has come twice.
uint64_t waiting_state(const struct tree *tree, const struct process *only);

// Whether it sleeps in a write or a receive that a stop would end with a short count.
bool waiting_is_mid_transfer(int tid);
