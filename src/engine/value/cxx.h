/* cxx.h: what the presenters of the C++ libraries share.
 *
 * libstdc++ names a member _M_name, and libc++ __name_. Where the two differ only in that, a path
 * lists both. Before version 20, libc++ kept many in a pair, whose first is `__value_`. */
#pragma once

#include "engine/value/nodes.h"

// A template's argument, or else the member type that stands for it: GCC leaves some arguments out.
struct value_type cxx_type(struct object object, size_t index, const char *inner);

static inline bool cxx_has(struct object object, const char *path)
{
    return object_exists(object_member(object, path));
}

// What a pointer member points to.
static inline struct value_type cxx_target_type(struct object object, const char *path)
{
    return type_inside(object_first_scalar(object_member(object, path)).type);
}

// The bytes that a node's links take, without the padding in which libc++ may put the payload.
uint64_t cxx_header_size(struct object beside, struct value_type node);

// An element of a std::tuple, or the null object.
struct object cxx_tuple_element(struct object tuple, uint64_t index);
