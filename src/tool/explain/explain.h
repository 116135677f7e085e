/* explain.h: what the command adds to the engine's analysis.
 *
 * Each findings/NAME.c defines NAME_explainer, and the build lists them. One may sharpen the kind
 * and the summary, or add details, gaps and advice. The crash is signed after the last. */
#pragma once

#include "engine/report/analysis.h"
#include "tool/target/decode/instruction.h"

enum { X86_64_FIRST_ARGUMENT = 5 }; // the register, rdi

struct explainer {
    int order;           // the lowest runs first; they go in tens
    bool needs_no_fault; // otherwise it runs only for a crash that has a faulting frame
    void (*explain)(struct analysis *analysis);
};

// False if it is not in the snapshot, or does not decode.
bool explain_decode(struct space *space, uint64_t address, struct instruction *out);

// The word that a parameter of one of a frame's calls holds.
bool explain_parameter(struct space *space, const struct stack_frame *frame,
                       const struct source_call *call, const char *name, uint64_t *out);

// The constant that a frame put in a register for the call that it is making.
bool explain_constant_argument(struct analysis *analysis, const struct stack_frame *caller,
                               unsigned number, uint64_t *out);

// The same for any value that can be worked out again from what the call has left alone.
bool explain_argument(struct analysis *analysis, const struct stack_frame *caller,
                      unsigned call_size, unsigned number, uint64_t *out);

// The UTF-8 that a pointer and a length stand for, in read-only or else in writable memory; or
// NULL.
const char *explain_text_at(struct space *space, uint64_t address, uint64_t length,
                            bool is_constant);

// Gives source lines to a process that was examined elsewhere. Its report is untrusted, so only
// files under `project`, which may be NULL, and under the folders of --source-dir are read.
void explain_saved_source(struct arena *arena, struct report_process *process, const char *project,
                          text_list folders);
