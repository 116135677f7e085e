/* self.h: a snapshot of this very process, and the engine's view of it.
 *
 * Mappings come from /proc, or without it from the loader's list and from probing the stack.
 *
 * Memory: it owns its arena. Signals: safe, on the side stack. */
#pragma once

#include "engine/jit/jit.h"
#include "library/peek.h"

struct self {
    struct arena arena;
    struct deep_memory memory;
    struct snapshot snapshot;
    struct space *space;
    struct jit *jit;
    unsigned registry_ticket;
};

// `thread` becomes the snapshot's first. False when out of memory; close it even then.
bool self_open(struct self *self, const struct thread_state *thread, bool is_dying);
void self_close(struct self *self);

// Adds what only a report needs: the command line, and the names of the process and the thread.
void self_add_names(struct self *self);

// The path of a loaded object, by the loader's name for it. Never NULL.
const char *self_object_path(struct arena *arena, uint64_t name);
