/* expression.h: works out an expression in C's syntax on a target's values. Nothing is called.
 *
 * It has names, . -> * & [ ] casts, sizeof, integer arithmetic, and gdb's `*p@n` and
 * 'file.c'::name. Containers, smart pointers and optionals take the operators that they do in the
 * source.
 *
 * Memory: the space's arena. */
#pragma once

#include "engine/base/error.h"
#include "engine/value/frame_variables.h"

enum { EXPRESSION_LIMIT = 4096, EXPRESSION_NESTING_LIMIT = 64 }; // bytes; brackets and operators

struct scope_call {
    const struct stack_frame *frame;
    const struct source_call *call; // NULL without debug info
    size_t number;                  // as the report counts frames
    bool is_own;                    // so its names come before the globals; the others' come after
};

struct expression_scope {
    struct space *space;
    VECTOR(struct scope_call) calls; // innermost first
    const frame_variables *only;     // if set, these and the members of `this` are all the names
};

struct expression_result {
    struct object object;
    const struct scope_call *call; // the outermost whose variable it used; or NULL
    bool may_be_stale, may_be_unborn;
};

bool expression_value(const struct expression_scope *scope, const char *text,
                      struct expression_result *out, struct error *err);

// Fails with the reason why the value that an expression gave cannot be read.
bool expression_refuse_unreadable(const struct expression_scope *scope, const char *text,
                                  struct object object, struct error *err);
