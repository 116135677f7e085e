/* loaded.h: the classes and methods that the runtime has loaded, from its own structures. */
#pragma once

#include "tool/target/managed/mono/type.h"

// Each takes the address of the structure.
const struct type *loaded_class(struct mono *mono, uint64_t class);
bool loaded_method(struct mono *mono, uint64_t method, struct method *out);
