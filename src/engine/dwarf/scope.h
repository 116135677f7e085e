/* scope.h: the functions and blocks around an address, their variables and their calls.
 *
 * Signals: safe. */
#pragma once

#include "engine/dwarf/lists.h"

enum { MAX_SCOPES = 256 };

typedef VECTOR(struct die) dies;

// The functions whose code covers an address; several do where the linker merged them.
size_t dwarf_functions_at(struct dwarf_unit *unit, uint64_t address, struct die *out, size_t limit);

// The function, then each block and inlined call around the address, outermost first.
size_t dwarf_scopes_at(struct die function, uint64_t address, struct die out[MAX_SCOPES]);

// Adds the parameters of a function or an inlined call, in the order of the source.
void dwarf_add_parameters(struct arena *arena, struct die function, dies *out);
// Adds the variables that one scope declares.
void dwarf_add_variables(struct arena *arena, struct die scope, dies *out);

struct call_site {
    struct die die;
    uint64_t return_address; // of a tail call, where it would have returned to
    bool is_tail_call;
};

// Takes the next call site below the function at which the walk began.
bool dwarf_next_call_site(struct die_walk *walk, struct call_site *out);
bool dwarf_find_call_site(struct die function, uint64_t return_address, struct call_site *out);

// A declaration or a definition; null for a call through a pointer.
struct die call_site_callee(const struct call_site *site);

// Searches every unit, so it is slow. It also finds a function whose code was discarded.
struct die dwarf_find_definition(struct dwarf *dwarf, const char *symbol_name);

// The name by which the linker knows a function.
const char *die_symbol_name(struct die function);

// As far as GCC and Clang tell.
bool dwarf_is_optimised(struct die function);
