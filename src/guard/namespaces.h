/* namespaces.h: lets the copies of libc that dlmopen loads take the guard's blocks back.
 *
 * Each copy keeps its own heap, which is not guarded, since its threads, forks and errno are its
 * own too. The loader lists namespaces from glibc 2.35 on. */
#pragma once

#include "guard/state.h"

#include <link.h>

ALWAYS_INLINE bool namespaces_exist(void)
{
    return _r_debug.r_version > 1;
}

// To be called by calloc, which the loader uses after it has mapped an object and before it binds
// any symbol.
void namespaces_adopt(uintptr_t caller);
