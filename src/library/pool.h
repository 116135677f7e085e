/* pool.h: memory for what a program registers, apart from the heaps that it may wreck.
 *
 * Small blocks have no header and are rounded up to 8 bytes only, since there may be millions.
 * Blocks are zeroed.
 *
 * Signals: not safe. Threads: the caller holds the registry's lock. */
#pragma once

#include <stddef.h>

void *pool_alloc(size_t size);
// `size` is what was asked for.
void pool_free(void *block, size_t size);
