/* heap_call.h: the call into glibc's allocator that a process died in, as the stacks tell of it. */
#pragma once

#include "engine/report/analysis.h"
#include "tool/target/heap/damage.h"

struct heap_call {
    struct heap_question question;
    const char *function; // "free", "realloc" and so on; NULL if it is not known
    bool is_static;       // glibc is part of the program
    bool is_only_near;    // the program's own access ran off the end of a mapping
};

// False, and quick, for a crash that has nothing to do with the heap.
bool heap_call_find(struct analysis *analysis, struct heap_call *out);
