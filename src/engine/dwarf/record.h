/* record.h: what a struct, class or union is made of.
 *
 * A C++ class lists its members among hundreds of methods, so each is read once and kept.
 *
 * Memory: the unit's arena. Signals: safe. */
#pragma once

#include "engine/dwarf/scope.h"

struct dwarf_member {
    const char *name; // NULL for a base class or an anonymous member
    struct die die, type;
    uint64_t offset;              // unless it is virtual
    uint8_t bit_offset, bit_size; // of a bit field, within the byte at `offset`
    bool is_base, is_virtual;
};

struct dwarf_record {
    VECTOR(struct dwarf_member) members; // with bases, and without static members
    dies arguments;                      // of its template, with packs spread out
    struct die variant_part;
    bool has_vtable_pointer; // of its own, rather than in a base
    bool has_call_operator, has_destructor;
    const struct presenter *presenter; // for engine/value
    bool sought_presenter;
};

// Never NULL: it is empty for any other entry, and when out of memory.
struct dwarf_record *dwarf_record_of(struct die resolved);

// False for an entry that takes no room in its record.
bool dwarf_member_of(struct die die, struct dwarf_member *out);

// A template's argument by its position; the null die if the compiler left it out.
struct die record_type_argument(struct die resolved, size_t index);
bool record_value_argument(struct die resolved, size_t index, uint64_t *out);

// A typedef or a class that is declared inside a record, or inside one of its bases.
struct die record_inner_type(struct die resolved, const char *name);
