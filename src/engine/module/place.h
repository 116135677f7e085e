/* place.h: what an address is in the source: a function, and the calls inlined into it there.
 *
 * Names come from DWARF, else from Go's table, else from a symbol. For a return address, ask
 * about the byte before it, since the call may be the last thing in its function.
 *
 * Memory: lives as long as the module. Signals: as names.h. */
#pragma once

#include "engine/dwarf/line.h"
#include "engine/dwarf/scope.h"
#include "engine/module/module.h"

struct source_call {
    const char *function; // or NULL
    struct source_position position;
    const struct die *scopes; // the function or inlined call, then its blocks around the address
    size_t scope_count;       // 0 without DWARF
};

struct place {
    struct module *module;
    uint64_t address;
    VECTOR(struct source_call) calls; // innermost first; all but the last are inlined
    struct die function;              // the last call's entry, or the null die
    const char *symbol;               // or NULL
    uint64_t entry;                   // where a call to the function arrives, or 0
    const char *merged_with;          // other functions that share this code, or NULL
};

// Has at least one call, even if nothing is known of it. NULL when out of memory.
const struct place *module_place(struct module *module, uint64_t address);

// A place of which nothing is looked up. NULL for no module, or when out of memory.
const struct place *module_bare_place(struct module *module, uint64_t address);

// The same address as part of `callee`, which its caller is known to have called. That tells
// merged functions apart.
const struct place *place_called_as(const struct place *place, struct die callee);

// The function alone, which costs no line table.
struct die module_function_at(struct module *module, uint64_t address);
