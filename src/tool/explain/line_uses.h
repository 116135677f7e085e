/* line_uses.h: the variables that a line of source names, and what it does with each.
 *
 * It reads the syntax that C, C++, Rust and Go share. What it takes for a name may be none, so each
 * counts only once the frame's debug info has a variable for it.
 *
 * Memory: the space's arena. */
#pragma once

#include "engine/value/frame_variables.h"

// "order.lines[i].sku" is four uses: that, and each expression that it begins with.
struct line_use {
    const char *text;
    struct object object; // null if it cannot be worked out
    bool is_root;         // it is a variable; the uses that follow extend it
    bool may_be_stale;
    bool is_of_variable; // rather than of an enumerator
    bool is_assigned;
    enum {
        USED_PLAINLY,
        USED_AS_TEST, // of whether it is NULL
        USED_AS_ARGUMENT,
        USED_FOR_MEMBER,
        USED_FOR_ELEMENT,
        USED_FOR_TARGET,
        USED_FOR_CALL
    } how;
    const char *member;
};

struct line_uses {
    VECTOR(struct line_use) all;
    bool follows_others; // it also goes through a pointer that is none of these, such as a result
    unsigned calls;      // that are given an argument, or whose result is one

    // Where else a value on the line may come from.
    VECTOR(uint64_t) numbers; // that it spells, but not to index or compare; NULL and `{}` are 0
    bool has_null;            // by that name
    bool has_named_constant;  // a name with a capital that is no variable's
    bool takes_result;        // of a call
    const char *lost_global;  // that the optimiser has dropped; or NULL
};

// `text` begins with the call's line. Those after it count while its parentheses are open.
struct line_uses line_uses_of(struct space *space, const struct stack_frame *frame,
                              const struct source_call *call, const char *text);
