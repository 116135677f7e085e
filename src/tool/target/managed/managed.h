/* managed.h: the frames of managed runtimes, read from each runtime's own structures or files.
 *
 * A runtime is one module, a file or folder here, that exports functions of the types below.
 * managed.c lists them, and nothing else knows that they exist.
 *
 * Memory: from the space's arena. */
#pragma once

#include "engine/unwind/space.h"

struct managed_options {
    const char *perf_map; // stands in for the one named after the pid; or NULL
};

// Looks for its runtime in the space, and pushes a code source to `sources` if it can read it.
// If the runtime is there but cannot be read, it says why with space_note.
typedef void managed_runtime(struct space *space, const struct managed_options *options);

// If the names of a process's files suggest its runtime, reads what of its frames lies off the
// stack and may change. It keeps nothing.
typedef void managed_frame_reader(const struct snapshot *snapshot);

// Call it before any stack is unwound.
void managed_add_sources(struct space *space, const struct managed_options *options);

// For a process that is about to run on, so that the snapshot's maker can keep a copy.
managed_frame_reader managed_read_frames;
