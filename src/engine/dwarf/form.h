/* form.h: how an attribute's value is stored, and the abbreviations that say so for each entry.
 *
 * Signals: safe. */
#pragma once

#include "engine/dwarf/dwarf.h"

enum { VARIABLE_SIZE = -1 };

// A value as stored. `number` may be an offset or an index that still needs following.
struct attribute {
    struct dwarf_unit *unit;
    uint16_t form; // 0 for one that is absent
    uint64_t number;
    struct bytes block;
};

// Fails the cursor on a form that it does not know.
struct attribute form_read(struct cursor *c, unsigned form, struct encoding encoding);

// Most forms have a fixed size, so a place in an entry is some values of varying size and then a
// known number of bytes.
struct entry_place {
    uint16_t varying_values, fixed_bytes;
};

struct varying_value {
    uint16_t fixed_bytes_before, form;
};

struct attribute_spec {
    uint16_t name, form;
    struct entry_place place;
    int8_t size;      // or VARIABLE_SIZE
    int64_t constant; // for DW_FORM_implicit_const
};

enum { STANDARD_ATTRIBUTES = 0x90 };

struct abbreviation {
    uint32_t tag;
    uint16_t count;
    struct entry_place end;
    bool has_children, has_sibling, has_addresses;
    bool is_call; // a function with code, or an inlined call
    const struct varying_value *varying;
    bool has_vendor_attributes;
    uint8_t spec_numbers[STANDARD_ATTRIBUTES]; // by name, from 1
    struct attribute_spec specs[];
};

// NULL if it has no attribute of that name.
static inline const struct attribute_spec *
abbreviation_spec(const struct abbreviation *abbreviation, unsigned name)
{
    if (name < STANDARD_ATTRIBUTES) {
        unsigned number = abbreviation->spec_numbers[name];
        return number ? &abbreviation->specs[number - 1] : NULL;
    }
    for (unsigned i = 0; abbreviation->has_vendor_attributes && i < abbreviation->count; i++)
        if (abbreviation->specs[i].name == name)
            return &abbreviation->specs[i];
    return NULL;
}

// Moves a cursor from the start of an entry's attributes to a place among them.
__attribute__((always_inline)) static inline void
abbreviation_skip(const struct abbreviation *abbreviation, struct entry_place place,
                  struct encoding encoding, struct cursor *c)
{
    for (unsigned i = 0; i < place.varying_values; i++) {
        struct varying_value value = abbreviation->varying[i];
        cursor_take(c, value.fixed_bytes_before);
        if (value.form == DW_FORM_exprloc) {
            cursor_take(c, cursor_uleb(c));
        } else if (value.form == DW_FORM_udata || value.form == DW_FORM_sdata) {
            cursor_uleb(c);
        } else {
            struct cursor copy = *c; // so that the caller's can stay in registers
            form_read(&copy, value.form, encoding);
            *c = copy;
        }
    }
    cursor_take(c, place.fixed_bytes);
}

struct abbreviation_table {
    struct dwarf *dwarf;
    struct arena *arena;
    struct encoding encoding;
    uint64_t unread; // the offset of the first abbreviation that has not been read
    bool finished;
    VECTOR(const struct abbreviation *) numbered; // codes 1, 2, 3..., as compilers give them
    struct map others;
};

// A table in the dwarf's own arena is kept for the units that share it.
struct abbreviation_table *abbreviation_table_at(struct dwarf *dwarf, struct arena *arena,
                                                 uint64_t offset, struct encoding encoding);

const struct abbreviation *abbreviation_seek(struct abbreviation_table *table, uint64_t code);

// Reads the table only as far as the code. NULL if it has none such.
static inline const struct abbreviation *abbreviation_find(struct abbreviation_table *table,
                                                           uint64_t code)
{
    return code - 1 < table->numbered.count ? table->numbered.items[code - 1]
                                            : abbreviation_seek(table, code);
}
