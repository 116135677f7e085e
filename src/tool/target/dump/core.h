/* core.h: a core file as a snapshot.
 *
 * It reads the cores of the kernel, gcore and qemu-user, for any supported architecture and
 * however they were stored (core_input.h). The snapshot's memory is what the core itself holds,
 * read on demand. What a cut or sparse core lacks is told in snapshot.incomplete.
 *
 * Memory: the snapshot lives in the arena. */
#pragma once

#include "engine/base/error.h"
#include "engine/unwind/snapshot.h"
#include "tool/target/dump/core_input.h"

// These are consulted only for a core that does not list its mapped files. Any may be NULL.
struct core_options {
    const char *exe;
    const char *sysroot;
    char *(*real_path)(const char *path, char *out); // stands in for realpath
};

// The snapshot borrows the input's descriptor. NULL on failure.
struct snapshot *core_read(struct arena *arena, const struct core_input *input,
                           const struct core_options *options, struct error *err);

// For the report's `incomplete`, once a snapshot of core_read's has been examined; or NULL.
const struct message *core_describe_misses(const struct snapshot *snapshot);

// Whether the file is a small core of Inquest's, stored plain.
bool core_is_small(const char *path);
