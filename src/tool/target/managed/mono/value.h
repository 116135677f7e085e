/* value.h: how large a managed value is, and its text. */
#pragma once

#include "tool/target/managed/mono/type.h"

struct value_shape {
    enum { SHAPE_UNKNOWN, SHAPE_INTEGER, SHAPE_REFERENCE, SHAPE_FLOAT, SHAPE_STRUCT } kind;
    uint64_t size, alignment;
};

struct value_shape shape_of(struct mono *mono, const struct type *type);

// `bits` is the value, or the first eight bytes of a struct. NULL if it cannot be of that type,
// as when its register has been put to another use.
const char *managed_value_text(struct mono *mono, const struct type *type, uint64_t bits);
