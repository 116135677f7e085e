/* variable.h: a variable in one frame, as bytes that can be read.
 *
 * It may be spread over registers, memory and constants. Its own `memory` joins the pieces, with
 * address 0 at its first byte; what was optimised away is unreadable.
 *
 * Signals: safe. */
#pragma once

#include "engine/dwarf/expression.h"
#include "engine/unwind/stack.h"

struct variable {
    struct memory memory;
    struct space *space;
    const struct stack_frame *frame;
    struct die type;
    struct location location;
    bool survives_call; // the compiler says that its registers outlast the call in progress
};

// `die` is a parameter or a variable in one of the frame's scopes.
void variable_locate(struct variable *variable, struct space *space,
                     const struct stack_frame *frame, struct die die);

// Works out an attribute's expression in a frame.
bool variable_evaluate(struct space *space, const struct stack_frame *frame,
                       struct attribute expression, uint64_t *out);
