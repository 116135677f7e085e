/* frame_variables.h: the variables of one call on a stack, as its source names them.
 *
 * A lambda's captures and a coroutine's parameters stand in the place of the pointer by which the
 * compiler reaches them.
 *
 * Memory: the space's arena. Signals: safe. */
#pragma once

#include "engine/unwind/stack.h"
#include "engine/value/object.h"

struct frame_variable {
    const char *name;
    struct object object;
    struct die die;     // null for a capture that has no entry of its own
    bool is_argument;   // or a capture
    bool may_be_stale;  // its place was worked out from a process that ran on, or from a guess
    bool may_be_unborn; // it is declared at or after the line that the call has reached
    bool is_ahead;      // it is declared after that line, so its name does not yet mean it
};
typedef VECTOR(struct frame_variable) frame_variables;

enum { FRAME_VARIABLE_LIMIT = 512 };

// Adds the arguments, and with `with_locals` the locals, innermost block first.
void frame_add_variables(struct space *space, const struct stack_frame *frame,
                         const struct source_call *call, bool with_locals, frame_variables *out);

// The one that the name means at that place; or NULL.
const struct frame_variable *frame_variable_named(const frame_variables *variables,
                                                  const char *name);

// `die` is a variable or a parameter in one of the frame's scopes.
struct object frame_object(struct space *space, const struct stack_frame *frame, struct die die);

// The same for a global, or for a thread-local of `thread`, which may be NULL.
struct object global_object(struct space *space, struct module *module,
                            const struct thread_state *thread, struct die die);
