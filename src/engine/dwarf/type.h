/* type.h: what a DWARF type comes to, once its typedefs and qualifiers are set aside.
 *
 * Signals: safe. */
#pragma once

#include "engine/dwarf/die.h"

// The null die stands for void.
struct die type_resolve(struct die type);

// 0 if it is not known, or not a constant.
uint64_t type_size(struct die type);

bool type_is_pointer(struct die resolved); // references too
bool type_is_record(struct die resolved);
bool type_is_character(struct die type);

// The number of elements in one of an array's DW_TAG_subrange_type children.
bool subrange_count(struct die subrange, uint64_t *out);
