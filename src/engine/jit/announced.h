/* announced.h: finds the code that a process has announced, to libinquest's registry or through
 * GDB's JIT interface.
 *
 * Nothing is looked for until it is needed, so a process without generated code costs nothing.
 * Only 64-bit processes are read.
 *
 * Memory: from the space's arena. Signals: safe. */
#pragma once

#include "engine/jit/registry.h"
#include "engine/jit/stack_map.h"
#include "engine/unwind/space.h"

// One registered function, or one object.
struct announced_code {
    struct module *object; // NULL for a function
    uint64_t start, end;   // of a function
    uint64_t cookie;
    const char *name, *file;
    struct bytes lines; // of struct registry_line
    struct cfi_table rules;
    stack_maps stack_maps;
};

struct announcements {
    struct space *space;
    VECTOR(uint64_t) registries;
    range_table gdb_objects; // each value is the address of an entry in GDB's list
    struct map by_record;
    struct registry_runtime runtime;
    bool sought_registries, sought_gdb_objects, sought_runtime;
};

// NULL if nobody announced it.
struct announced_code *announced_code_at(struct announcements *all, uint64_t address);

// All zero if the process has described none.
const struct registry_runtime *announced_runtime(struct announcements *all);

// Copies bytes of the target. Empty, with a note in the report, if they cannot be read.
struct bytes announced_bytes(struct space *space, struct registry_span span,
                             const struct message *what);
