/* huge_pages.h: a hint for large memory that will be filled from end to end.
 *
 * Faulting small pages in one by one can cost more than the work that fills them.
 *
 * Signals: safe. */
#pragma once

#include "engine/base/macros.h"

#include <sys/mman.h>

static inline void huge_pages_advise(void *start, size_t size)
{
    enum { HUGE_PAGE = 2 << 20 };
    uintptr_t first = align_up((uintptr_t)start, HUGE_PAGE);
    uintptr_t end = align_down((uintptr_t)start + size, HUGE_PAGE);
    if (first < end)
        madvise((void *)first, end - first, MADV_HUGEPAGE);
}
