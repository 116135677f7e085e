/* core.h: a core file as a snapshot.
 *
 * It reads the cores of the kernel, gcore and qemu-user, for any supported architecture and
 * however they were stored (core_input.h). The snapshot's memory is what the core itself holds,
 * read on demand. What a cut or sparse core lacks is told in snapshot.incomplete.
 *
 * Memory: the snapshot lives in the arena, and keeps one descriptor until core_close. */
#pragma once

#include "engine/base/error.h"
#include "engine/unwind/snapshot.h"

// These are consulted only for a core that does not list its mapped files. Either may be NULL.
struct core_options {
    const char *exe;
    const char *sysroot;
};

// The path "-" is standard input. NULL on failure.
struct snapshot *core_open(struct arena *arena, const char *path,
                           const struct core_options *options, struct error *err);

void core_close(struct snapshot *snapshot);
