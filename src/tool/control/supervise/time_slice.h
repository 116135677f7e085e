/* time_slice.h: has the scheduler run us as soon as we wake, where every processor is busy.
 *
 * A traced task stands still until we have answered it. From Linux 6.12 on, a thread that asks for
 * short turns may cut into a longer one. Its share of the processor stays the same. */
#pragma once

#include <stdint.h>

// Of the calling thread, and so of what it forks. Returns the former length, or 0 if it stays.
uint64_t time_slice_shorten(void);
void time_slice_restore(uint64_t former);
