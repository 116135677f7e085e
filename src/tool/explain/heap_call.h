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

// Says where malloc's data is, and returns the module that has it. NULL if it is not glibc's.
struct module *heap_question_start(struct space *space, struct heap_question *out);

// False if it is not known.
bool heap_has_safe_linking(struct module *libc);
