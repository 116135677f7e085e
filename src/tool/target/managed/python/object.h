/* object.h: CPython's objects as text. Each is checked to be of its type before it is read. */
#pragma once

#include "tool/target/managed/python/layout.h"

// The object that a slot of a frame refers to, without the tag that 3.14 added.
static inline uint64_t python_untag(uint64_t reference)
{
    return reference & ~UINT64_C(3);
}

// Whether an object is of exactly that built-in type.
bool python_is_a(struct space *space, const struct python_layout *layout, uint64_t object,
                 const char *type);

// A str as UTF-8, in the space's arena.
const char *python_text(struct peek *p, const struct python_layout *layout, uint64_t object);

// As repr has it for simple values, and otherwise "<TYPE at ADDRESS>". NULL if it cannot be read.
const char *python_repr(struct space *space, const struct python_layout *layout, uint64_t object);
