/* analysis.h: from an address space to its part of a report.
 *
 * The analysis keeps the stacks behind the report's frames, so that a later stage can look deeper.
 * The report's part has its own arena, and outlives it.
 *
 * Signals: safe. */
#pragma once

#include "engine/base/error.h"
#include "engine/jit/jit.h"
#include "engine/report/report.h"
#include "engine/value/frame_variables.h"
#include "engine/value/print.h"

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
    const char *source_text; // as it was written, from the line that is shown on; or NULL

    struct map copies; // of the modules' strings, in the report's arena
    size_t value_effort;
    bool said_values_are_brief;
};

// Leaves the crash unsigned, for findings may follow. False when out of memory.
bool analysis_gather(struct analysis *out, struct arena *report_arena, struct space *space,
                     bool full);

// For a caller that walks by itself: starts an analysis with no thread, and adds the calls of one
// machine frame to a thread. False when out of memory.
bool analysis_begin(struct analysis *out, struct arena *report_arena, struct space *space,
                    bool full);
bool analysis_add_frames(struct analysis *analysis, const struct stack_frame *frame,
                         struct report_thread *thread);

// For a stack that is none of the snapshot's threads'. False when out of memory.
bool analysis_describe_stack(struct analysis *analysis, const struct stack *stack,
                             struct report_thread *out);

// The frame of the fault, or NULL if the thread has none.
const struct stack_frame *analysis_fault_frame(const struct analysis *analysis);

// Whether the module's file may be another build than the one that ran.
bool analysis_is_unverified(const struct analysis *analysis, const struct module *module);

// The frame itself, or its caller if it is in the vDSO, through which i386 makes system calls.
const struct stack_frame *analysis_past_vdso(const struct stack_frame *frame);

// The index in a thread's report frames of the first that a stack frame gives.
size_t analysis_report_index(const struct stack *stack, size_t stack_index);

// The other way: the call that is the report's frame, or NULL for a runtime's; and its stack frame.
const struct source_call *analysis_call_at(const struct stack *stack, size_t report_index,
                                           const struct stack_frame **frame);
// The same for report_own_frame.
const struct source_call *analysis_own_call(const struct analysis *analysis,
                                            const struct stack_frame **frame);

// stack_frame_function(), as a finding says it; NULL if the frame has no name.
const char *analysis_frame_label(const struct analysis *analysis, const struct stack_frame *frame);

// A variable as the report keeps it. With --full, the request's limits give way.
struct report_value analysis_value(struct analysis *analysis, const struct frame_variable *variable,
                                   struct print_request request);

// Whether the faulting frame or one further out is in a function whose name starts like one of
// these. It looks no further than the ways to abort reach.
bool analysis_pass_through(const struct analysis *analysis, const char *const *prefixes);

// Sets the crash's kind and its first finding.
void analysis_conclude(struct analysis *analysis, enum crash_kind kind,
                       const struct message *summary);
void analysis_add_detail(struct analysis *analysis, const struct message *detail);
void analysis_add_gap(struct analysis *analysis, const struct message *gap);

// The same from an id, a template and any arguments.
#define CONCLUDE(analysis, kind, ...)                                                              \
    analysis_conclude(analysis, kind, FINDING_(analysis, __VA_ARGS__))
#define ADD_DETAIL(analysis, ...) analysis_add_detail(analysis, FINDING_(analysis, __VA_ARGS__))
#define ADD_GAP(analysis, ...) analysis_add_gap(analysis, FINDING_(analysis, __VA_ARGS__))
#define FINDING_(analysis, id, template, ...)                                                      \
    message_copy((analysis)->arena, CAUSE_MAKER_(0, ##__VA_ARGS__)(id, template, ##__VA_ARGS__))

// The messages live in the report's arena. `remedy` may be NULL.
void analysis_advise(struct analysis *analysis, int module_index, const struct message *problem,
                     const struct message *remedy);

// Says what the report lacks, why, and how to get it, in the process's `incomplete` and `advice`.
void gaps_describe(struct analysis *analysis);
