/* aot.h: an assembly compiled ahead of time, X.dll.so, read through its own tables.
 *
 * Stripping leaves them, and they cover every method, whereas the runtime describes only those
 * that it has had to. Their places are found by shape and checked against the assembly's GUID. */
#pragma once

#include "tool/target/managed/mono/code.h"

struct aot_method {
    uint64_t start, index;
};

struct aot_image {
    struct assembly *assembly;
    uint32_t version;
    // Each runs on to the end of its segment.
    struct bytes blob, record_offsets, extra_methods, references, unwind_programs;
    VECTOR(struct aot_method) methods; // sorted; empty if the tables cannot be read
};

// False if the image does not tell, or not in a way that is known.
bool aot_method(struct mono *mono, const struct aot_image *image, uint32_t index,
                struct method *out);
