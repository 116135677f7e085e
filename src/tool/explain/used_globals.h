/* used_globals.h: the global variables that a crashed thread was working with.
 *
 * Those are the ones that the innermost calls were given pointers to, and those that the current
 * line of each of the innermost three written frames has used. It needs their symbols.
 *
 * Memory: the space's arena. */
#pragma once

#include "engine/report/analysis.h"

struct used_global {
    struct module *module; // that holds it
    struct symbol symbol;
    const struct stack_frame *frame; // the innermost written one, at or outside the use
    bool is_unsure; // it was only used shortly before, or the bad value is not seen to come from it
};
typedef VECTOR(struct used_global) used_globals;

// The sure ones first, and among those the innermost use.
used_globals globals_in_use(struct analysis *analysis);

// The writable variable that holds an address, outside the system's libraries.
bool global_symbol_at(struct space *space, uint64_t address, struct used_global *out);

const char *global_name(struct arena *arena, const struct used_global *global);

// Of its first 4 KiB. False if they cannot be read.
bool global_is_zero(struct space *space, const struct symbol *symbol);
