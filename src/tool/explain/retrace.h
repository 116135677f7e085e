/* retrace.h: runs the instructions that surely led to a frame's pc again, on what the snapshot
 * holds.
 *
 * It goes from the last branch or finished call on, through the callers too, and notes which loads
 * each register depends on. List the steps, run them, and then ask.
 *
 * Memory: the space's arena. */
#pragma once

#include "engine/unwind/stack.h"
#include "tool/target/decode/instruction.h"

struct pointer_use {
    uint64_t pointer;    // before any offset or index was added; or 0
    uint64_t address;    // or 0
    bool is_own_local;   // it was made from the stack pointer or the frame pointer
    uint64_t older_than; // the CFA of a call that was given the pointer; or 0
};

struct traced_word {
    bool is_known;
    uint64_t value;
    uint64_t origin;     // the value before anything was added to it; 0 if that is not known
    uint64_t older_than; // as in pointer_use
    bool is_own_local;
    uint64_t loads; // a bit for each that it depends on
};

struct traced_store {
    size_t step;
    uint64_t address, size; // the address is 0 if it is not known
    struct traced_word word;
};

struct traced_step {
    const struct instruction *instruction;
    uint64_t enters;        // the CFA of the frame that it calls; or 0
    struct registers after; // what the snapshot shows that it left in them
};

struct retrace {
    struct space *space;
    VECTOR(struct traced_step) steps;
    struct registers before;
    uint64_t entered; // the CFA of the frame whose first instruction is the first step; or 0
    VECTOR(struct traced_store) stores, all_stores; // so far, and as the last pass found them
    VECTOR(struct pointer_use) loads;
    struct traced_word words[MAX_REGISTERS];
};

struct traced_word retrace_register(const struct retrace *r, unsigned number);

struct traced_word retrace_address(const struct retrace *r, const struct access *access);

struct pointer_use retrace_use(struct traced_word address);

struct traced_word retrace_load(struct retrace *r, const struct access *access, size_t step);

// All that an instruction reads, as one.
struct traced_word retrace_operands(struct retrace *r, const struct instruction *in, size_t step,
                                    unsigned *count);

// The first pass finds the stores, so that the second knows which memory is still as it was read.
void retrace_run(struct retrace *r);

// Lists the steps that led to a frame's pc, where the registers were these. A call that the frame
// is making is returned, and is not among them.
const struct instruction *retrace_list_steps(struct retrace *r, const struct stack_frame *frame,
                                             struct registers registers);

// Returns the call that an outer frame is making, or NULL.
const struct instruction *retrace_to_call(struct retrace *r, const struct stack_frame *frame);
