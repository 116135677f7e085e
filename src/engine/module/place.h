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

// What is not known is NULL or 0.
struct source_call {
    const char *function;
    struct source_position position;
    unsigned scope_count;          // 0 without DWARF, and from the batch symbolizer's tables
    unsigned declared_line;        // only from those tables
    union {                        // a batch has millions of calls, so each byte counts
        const struct die *scopes;  // the function or inlined call, then its blocks at the address
        const char *declared_file; // if there are no scopes
    };
};
typedef VECTOR(struct source_call) source_calls; // innermost first; all but the last are inlined

struct place {
    struct module *module;
    uint64_t address;
    source_calls calls;
    struct die function;     // the last call's entry, or the null die
    const char *symbol;      // or NULL
    uint64_t entry;          // where a call to the function arrives, or 0
    const char *merged_with; // other functions that share this code, or NULL
};

// The rules for names, whichever reader found the calls. `calls` are DWARF's, or one without a
// name. If Go's table tells more, its calls replace them. Returns whether `symbol`, which may be
// NULL, is the better name for the last call; spelling it is left to the caller, who may have many.
bool place_apply_naming_rules(struct module *module, struct arena *arena, uint64_t address,
                              const char *symbol, source_calls *calls);

// Whether the linker may have merged other functions into the one that starts at `entry`.
bool module_may_share_code(struct module *module, uint64_t entry);

// Whether one of the symbols of the function that starts at `entry` has this name.
bool module_has_alias(struct module *module, uint64_t entry, const char *name);

// Has at least one call, even if nothing is known of it. NULL when out of memory.
const struct place *module_place(struct module *module, uint64_t address);

// A place of which nothing is looked up. NULL for no module, or when out of memory.
const struct place *module_bare_place(struct module *module, uint64_t address);

// The same address as part of `callee`, which its caller is known to have called. That tells
// merged functions apart.
const struct place *place_called_as(const struct place *place, struct die callee);

// The same for a stack of which only the addresses are known. `caller` is the place of the byte
// before the return address.
const struct place *place_called_from(const struct place *place, const struct place *caller);

// The function alone, which costs no line table.
struct die module_function_at(struct module *module, uint64_t address);
