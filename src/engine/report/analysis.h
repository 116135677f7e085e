/* analysis.h: from an address space to its part of a report.
 *
 * The analysis keeps the stacks behind the report's frames, so that a later stage can look deeper.
 * The report's part has its own arena, and outlives it.
 *
 * Signals: safe. */
#pragma once

#include "engine/jit/jit.h"
#include "engine/report/report.h"
#include "engine/unwind/stack.h"

struct analysis {
    struct arena *arena; // the report's
    struct space *space;
    struct jit *jit;
    bool full;       // with locals, registers and mappings
    bool names_only; // without arguments, for frames that have no registers
    struct report_process *process;
    struct stack *stacks; // one for each of process->threads

    // The first fault, and the index in stacks[0] of the frame that it stopped.
    struct fault fault;
    size_t fault_frame;

    struct map copies; // of the modules' strings, in the report's arena
};

// False when out of memory.
bool analysis_gather(struct analysis *out, struct arena *report_arena, struct space *space,
                     bool full);

// For a caller that walks by itself: starts an analysis with no thread, and adds the calls of one
// machine frame to a thread. False when out of memory.
bool analysis_begin(struct analysis *out, struct arena *report_arena, struct space *space,
                    bool full);
bool analysis_add_frames(struct analysis *analysis, const struct stack_frame *frame,
                         struct report_thread *thread);

// The frame of the fault, or NULL if the thread has none.
const struct stack_frame *analysis_fault_frame(const struct analysis *analysis);

// Whether the module's file may be another build than the one that ran.
bool analysis_doubts(const struct analysis *analysis, const struct module *module);

// The frame itself, or its caller if it is in the vDSO, through which i386 makes system calls.
const struct stack_frame *analysis_past_vdso(const struct stack_frame *frame);

// The index in a thread's report frames of the first that a stack frame gives.
size_t analysis_report_index(const struct stack *stack, size_t stack_index);

// Whether the faulting frame or one further out is in a function whose name starts like one of
// these. It looks no further than the ways to abort reach.
bool analysis_pass_through(const struct analysis *analysis, const char *const *prefixes);

void analysis_add_detail(struct analysis *analysis, const char *format, ...) PRINTF_LIKE(2, 3);
