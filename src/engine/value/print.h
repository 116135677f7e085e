/* print.h: a value as text. C's are spelled as gdb spells them, and containers by their contents.
 *
 * Signals: safe. */
#pragma once

#include "engine/value/contents.h"
#include "engine/value/report_value.h"

struct print_limits {
    unsigned depth;     // of structs, containers and pointers within each other
    unsigned elements;  // of one array or container
    unsigned text;      // characters of one string
    unsigned values;    // in all
    bool opens_library; // shows the members of a library's type that has no presenter, at any depth
};

// For each frame's arguments; for what the user has asked for; and for --full.
extern const struct print_limits print_brief, print_asked, print_full;

struct print_request {
    const struct print_limits *limits;
    bool follows_pointer; // a plain pointer is shown with its target
    bool hides_address;   // of a reference
    bool with_children;
    bool may_be_unborn; // its constructor may be yet to run, so what is wrong with it is no damage
    size_t *effort;     // counts the values that were printed; or NULL
};

// The result lives in `arena`, and has no name. Its `value` is NULL if none of it can be read.
struct report_value value_print(struct arena *arena, struct object object,
                                const struct print_request *request);

static inline const char *value_text(struct arena *arena, struct object object)
{
    return value_print(arena, object, &(struct print_request){.limits = &print_brief}).value;
}
