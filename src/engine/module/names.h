/* names.h: a function's name as people know it.
 *
 * That is gdb's spelling for the language: qualified, with no parameter list, hash, symbol
 * version or suffix that the optimiser added.
 *
 * Signals: safe, given 512 KiB of stack, except that a Rust name outside ASCII uses malloc. */
#pragma once

#include "engine/dwarf/die.h"

// Never NULL: a name in no known scheme comes back as it is, less its suffixes.
const char *name_of_symbol(struct arena *arena, const char *symbol);

static inline bool name_is_mangled(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

// As c++filt prints it; a name in no known scheme comes back as it is. It may take 2 MiB of stack.
const char *name_with_parameters(struct arena *arena, const char *symbol);

// A C++ type as its type_info spells it, such as "St9bad_alloc".
const char *name_of_mangled_type(struct arena *arena, const char *type);

// A name as if it were declared beside `die`: "ns::Class::name".
const char *name_in_scope_of(struct arena *arena, struct die die, const char *name);

// Of a function or an inlined call.  NULL if it has no name.
const char *name_of_die(struct arena *arena, struct die function);
