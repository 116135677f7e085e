/* lists.h: the addresses that an entry covers, and where a variable lives at one of them.
 *
 * Ranges and locations are lists of the same shape, in three generations. One reader serves all,
 * and passes over what the linker discarded.
 *
 * Signals: safe. */
#pragma once

#include "engine/dwarf/die.h"

struct range_list {
    uint64_t start, end;             // the current range
    struct bytes expression;         // and, in a location list, its location
    struct bytes default_expression; // for where no range applies, once the list has given one
    bool has_discarded;              // it has passed over a range that is empty or not live

    struct dwarf_unit *unit;
    enum { LIST_ENDED, LIST_SINGLE, LIST_PAIRS, LIST_GNU_SPLIT, LIST_TAGGED } shape;
    bool has_expressions;
    struct content *content;
    uint64_t offset, base;
};

struct range_list die_ranges(struct die die);
bool range_list_next(struct range_list *list);

bool die_covers(struct die die, uint64_t address);

// Where a call to the function arrives.
bool die_entry_address(struct die function, uint64_t *out);

// The expression that a location attribute gives for an address; empty if it gives none.
// *valid_until is the end of the list's range, or 0 where the attribute is not a list.
struct bytes attribute_location(struct attribute attribute, uint64_t address,
                                uint64_t *valid_until);
