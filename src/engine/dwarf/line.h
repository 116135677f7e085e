/* line.h: from an address to its file and line.
 *
 * A unit's line program is run once, when the first address in it is asked for.
 *
 * Signals: safe. */
#pragma once

#include "engine/dwarf/die.h"

struct source_position {
    const char *file; // joined with its folders; NULL if not known
    unsigned line, column, discriminator;
};

// Of several rows at one address this takes the last, which describes the instruction there.
// Where the linker merged functions, `function` says whose lines are wanted; it may be null.
bool dwarf_position_of(struct dwarf_unit *unit, uint64_t address, struct die function,
                       struct source_position *out);

// Where a variable or a function is declared.
struct source_position dwarf_declared_position(struct die die);

// Where an inlined call stands in its caller.
struct source_position dwarf_call_position(struct die inlined);
