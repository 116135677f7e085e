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

struct attribute_spec {
    uint16_t name, form;
    int8_t size;      // or VARIABLE_SIZE
    int64_t constant; // for DW_FORM_implicit_const
};

struct abbreviation {
    uint32_t tag, count;
    int32_t size; // of all the attributes, or VARIABLE_SIZE
    bool has_children, has_sibling, has_addresses;
    struct attribute_spec specs[];
};

struct abbreviation_table *abbreviation_table_at(struct dwarf *dwarf, uint64_t offset,
                                                 struct encoding encoding);

// Reads the table only as far as the code. NULL if it has none such.
const struct abbreviation *abbreviation_find(struct abbreviation_table *table, uint64_t code);
