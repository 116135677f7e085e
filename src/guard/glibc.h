/* glibc.h: the blocks that are glibc's own, which have neither guard nor canary.
 *
 * They are the last resort. */
#pragma once

#include "guard/state.h"

void *glibc_allocate(size_t size, size_t alignment, enum guard_entry entry);

// Gives glibc's heap the room that it would have had by now, in case it may not grow any more.
void glibc_prepare(void);

// For an address outside every span.
bool glibc_may_own(const void *block);

void *glibc_resize(void *block, size_t size) __asm__("__libc_realloc");
void glibc_free(void *block) __asm__("__libc_free");
