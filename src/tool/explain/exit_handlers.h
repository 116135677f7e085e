/* exit_handlers.h: glibc's record of which destructors of globals are due, and which have run.
 *
 * Each constructed global has an entry, which __cxa_atexit makes: a state, a scrambled function,
 * the object, and the module that constructed it. Only the state changes when it is run. Entries
 * are known by their shape, since the list has no symbol and frees its blocks as it goes.
 *
 * Memory: the space's arena. Limits: the first 16 MiB of the heap. */
#pragma once

#include "engine/report/analysis.h"

struct exit_handler {
    uint64_t object;
    struct module *module; // or NULL
    enum { HANDLER_PENDING, HANDLER_MAY_BE_RUNNING, HANDLER_FINISHED } state;
};
typedef VECTOR(struct exit_handler) exit_handlers;

// The thread that is running destructors, in exit or dlclose; or NULL. It is quick.
const struct stack *exiting_thread(const struct analysis *analysis);

exit_handlers exit_handlers_read(const struct analysis *analysis);
