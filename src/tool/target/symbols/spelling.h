/* spelling.h: turns the linker's names into the wanted style, each once, on several threads.
 *
 * Names are told apart by their addresses. Set `arena`, `style` and `threads`, and zero the rest.
 *
 * Threads: one caller at a time. */
#pragma once

#include "tool/target/symbols/symbolizer.h"

struct spellings {
    struct arena *arena;
    enum name_style style;
    size_t threads;

    struct map known;
    VECTOR(struct spelling *) unspelled;
    VECTOR(struct spelling_request) requests;
};

// Asks that *name, which is not NULL, be replaced by its spelling.
void spellings_request(struct spellings *spellings, const char **name);
// Does what was asked since the last time.
void spellings_settle(struct spellings *spellings);
