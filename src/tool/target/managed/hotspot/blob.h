/* blob.h: the pieces of HotSpot's code cache, and what a compiled method records of its calls. */
#pragma once

#include "tool/target/managed/hotspot/vm.h"

struct blob {
    enum { BLOB_STUB, BLOB_INTERPRETER, BLOB_METHOD } kind;
    const char *name;
    uint64_t address, code;
    int64_t frame_size;     // in bytes, with the return address; not positive if it has none
    int64_t frame_complete; // the offset in `code` from which the frame has that size
};

// Whether the tables describe the code cache in a way that we can read.
bool blob_layout_is_known(const struct vm *vm);

// NULL outside every blob that is in use.
const struct blob *blob_at(const struct vm *vm, uint64_t address);

// For a BLOB_METHOD: adds the calls that a frame is in, innermost first.
void blob_add_calls(const struct vm *vm, const struct blob *blob, const struct frame *frame,
                    source_frames *out);
