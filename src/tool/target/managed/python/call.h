/* call.h: one CPython frame as a call: its function, file, line and arguments. */
#pragma once

#include "engine/base/map.h"
#include "tool/target/managed/python/layout.h"

struct python_reader {
    struct space *space;
    struct python_layout layout;
    struct map codes; // what was read of each code object, by its address
};

// Adds the call. A frame that cannot be read is added without a name, and noted.
void python_add_call(struct python_reader *reader, uint64_t frame, source_frames *out);
