/* explain.h: what the command adds to the engine's analysis.
 *
 * Each step may sharpen the kind and the summary or add details. The kind is part of the
 * signature, so the crash is signed again after the last. */
#pragma once

#include "engine/report/analysis.h"

// The faulting instruction: what it read or wrote, and through which variable.
void explain_instruction(struct analysis *analysis);

// The source's name for what a register held at the frame's pc, such as "node->next"; or NULL.
const char *explain_register(struct analysis *analysis, const struct stack_frame *frame,
                             unsigned number);

// The constant that a frame put in a register for the call that it is making.
bool explain_constant_argument(struct analysis *analysis, const struct stack_frame *caller,
                               unsigned number, uint64_t *out);

// The same for any value that can be worked out again from what the call has left alone.
bool explain_argument(struct analysis *analysis, const struct stack_frame *caller,
                      unsigned call_size, unsigned number, uint64_t *out);

// For a crash in or near glibc's allocator: what is damaged in its heap, and by what.
void explain_heap(struct analysis *analysis);

// The text of an assertion that glibc did not keep.
void explain_assertion(struct analysis *analysis);

void explain_rust_panic(struct analysis *analysis);
void explain_go_panic(struct analysis *analysis);

// The UTF-8 that a pointer and a length stand for, in read-only or else in writable memory; or
// NULL.
const char *explain_text_at(struct space *space, uint64_t address, uint64_t length,
                            bool is_constant);

// The block of the guard heap that was misused. Returns whether the process has that heap.
bool explain_guard(struct analysis *analysis);

// The lines around the innermost frame whose source is on this machine.
void explain_source(struct analysis *analysis);

// The same for a crash that was examined elsewhere and has none. Its report is untrusted, so only
// files under `folder` (NULL for the current one) are read.
void explain_source_under(struct arena *arena, struct report_process *process, const char *folder);

// Who waits for which mutex. A deadlock becomes the crash of a process that has none.
void explain_locks(struct analysis *analysis);
