/* jit.h: the code source for announced code, and arguments from stack maps in any code.
 *
 * Memory: from the space's arena. Signals: safe. */
#pragma once

#include "engine/unwind/stack.h"

struct jit;

// Adds the source to a space, once, ahead of any that merely infer what it is told. `registry` is
// the address of one that is known without a search, or 0. NULL when out of memory.
struct jit *jit_of(struct space *space, uint64_t registry);

// Gives a frame in an announced object its place there, as a frame in a module has.
void jit_find_place(struct jit *jit, struct stack_frame *frame);

// What is not known is 0 or NULL.
struct function_bounds {
    uint64_t start, end;
    uint64_t cookie;
    const char *name; // of a registered function or a symbol, as it is stored
};

// The function around an address, generated or not.
struct function_bounds jit_function_at(struct jit *jit, uint64_t address);

// Adds the arguments that a stack map gives for a frame.
void jit_add_arguments(struct jit *jit, const struct frame *frame, struct source_frame *out);

// An argument that is one of the runtime's words. Without a name it is called by its index.
struct source_argument jit_argument(struct jit *jit, const char *name, size_t index,
                                    const uint64_t *word);

// The runtime's name if it gave one and the frame is in announced code; else NULL.
const char *jit_runtime_of(struct jit *jit, const struct frame *frame);
