/* die.h: debugging information entries, read in place.
 *
 * A die is a small value that points into its unit. Every function takes and may return the null
 * die or an absent attribute, so a chain of questions needs one check, at its end.
 *
 * Signals: safe. */
#pragma once

#include "engine/dwarf/form.h"

struct die {
    struct dwarf_unit *unit;
    const uint8_t *start, *attributes;
    const struct abbreviation *abbreviation; // NULL in the null die
};

static inline bool die_exists(struct die die)
{
    return die.abbreviation != NULL;
}

static inline bool die_same(struct die a, struct die b)
{
    return die_exists(a) && a.start == b.start;
}

// 0 for the null die.
static inline unsigned die_tag(struct die die)
{
    return die.abbreviation ? die.abbreviation->tag : 0;
}

static inline uint64_t die_offset(struct die die) // in its unit
{
    return (uint64_t)(die.start - die.unit->bytes.data);
}

struct die die_at(struct dwarf_unit *unit, uint64_t offset_in_unit);
struct die die_root(struct dwarf_unit *unit);
struct die die_first_child(struct die die);
struct die die_next_sibling(struct die die);

#define die_for_each_child(child, parent)                                                          \
    for (struct die(child) = die_first_child(parent); die_exists(child);                           \
         (child) = die_next_sibling(child))

// Visits every entry below `top`, each once, in the order stored.
struct die_walk {
    struct die at;
    size_t depth; // of `at` below the top
};
bool die_walk_next(struct die_walk *walk, bool enter_children);

// Visits a unit's functions that have code and its inlined calls, however deep they lie, in the
// order stored. Begin with only `unit` set.
struct die_scan {
    struct dwarf_unit *unit;
    bool skims; // while set, it may step over the children of all but namespaces, `at`'s too
    struct die at;
    size_t depth;      // of `at`
    size_t shallowest; // of those visited earlier, any at this depth or below it has ended
    const uint8_t *next;
    size_t next_depth;
};
bool die_scan_next(struct die_scan *scan);

// Stores the entries that enclose `die`, outermost first and without the root. Returns the count.
size_t die_ancestors(struct die die, struct die *out, size_t limit);

struct attribute die_attribute_by_spec(const struct die *die, const struct attribute_spec *spec);

static inline struct attribute die_attribute(struct die die, unsigned name)
{
    const struct attribute_spec *spec =
        die_exists(die) ? abbreviation_spec(die.abbreviation, name) : NULL;
    return spec ? die_attribute_by_spec(&die, spec) : (struct attribute){0};
}

// The first of two spellings, as where DWARF 5 renumbered a GNU extension.
static inline struct attribute die_either(struct die die, unsigned name, unsigned other_name)
{
    bool has_first = die_exists(die) && abbreviation_spec(die.abbreviation, name);
    return die_attribute(die, has_first ? name : other_name);
}

// What the entry is an instance or the definition of, or the null die.
struct die die_inherits_from(struct die die);
// Also looks there, through any number of steps.
struct attribute die_inherited(struct die die, unsigned name);

// The entry that this is an instance of, through any number of steps; else itself.
struct die die_origin(struct die die);
// Where the entry was first declared, which gives its scope.
struct die die_declaration(struct die die);
const char *die_name(struct die die);
const char *die_linkage_name(struct die die);
struct die die_type(struct die die);

// Each gives NULL, false or the null die for an attribute of another class.
const char *attribute_string(struct attribute attribute);
bool attribute_address(struct attribute attribute, uint64_t *out);
bool attribute_constant(struct attribute attribute, uint64_t *out);
struct die attribute_die(struct attribute attribute);

bool dwarf_indexed_address(struct dwarf_unit *unit, uint64_t index, uint64_t *out);
