/* thread_local.h: where a thread keeps a module's thread-local variables.
 *
 * The program's own block lies where the ABI says. A library's is found by the layouts that glibc
 * publishes for debuggers, so with another C library it is not known.
 *
 * Signals: safe. */
#pragma once

#include "engine/unwind/space.h"

// False if it is not known, or if the thread has not yet used a block that is made on first use.
// `thread` may be NULL.
bool thread_local_address(struct space *space, const struct thread_state *thread,
                          struct module *module, uint64_t offset, uint64_t *out);
