/* outline.h: a project as nested units, each of which might be deleted.
 *
 * A unit is a file, a statement, a block's header with its closer, or an element of a list. Units
 * are found by indentation, brackets and closing words. They are numbered in the order of the
 * text, so a unit's descendants follow it directly. Each token has one owner. */
#pragma once

#include "tool/commands/reduce/text/source.h"

enum unit_role { UNIT_FILE, UNIT_STATEMENT, UNIT_ELEMENT, UNIT_CLAUSE };

struct unit {
    enum unit_role role;
    uint32_t file;
    uint32_t parent;     // NONE for a file
    uint32_t last_child; // or NONE
    uint32_t after;      // the first unit that is no descendant
    uint32_t first, end; // its tokens and those of its descendants
    bool is_import;
    const char *stand_in; // what takes its place when it goes and its parent stays; or NULL
};

struct outline {
    const struct file_tree *tree;
    struct source *sources; // for each file
    uint32_t **owners;      // for each file, and each of its tokens
    uint32_t *file_units;   // for each file
    VECTOR(struct unit) units;
};

struct outline outline_read(struct arena *arena, const struct file_tree *tree);

// The tree without the units that are gone, and without their descendants.
struct file_tree outline_prune(struct arena *arena, const struct outline *outline,
                               const bool *gone);

// Likewise, and a unit whose entry in `bodies` is not 0 ends with a semicolon at that token.
struct file_tree outline_prune_bodies(struct arena *arena, const struct outline *outline,
                                      const bool *gone, const uint32_t *bodies);

static inline const struct source *unit_source(const struct outline *outline, uint32_t unit)
{
    return &outline->sources[outline->units.items[unit].file];
}

// The first token at or after i that the unit itself owns, or its end.
static inline uint32_t unit_own_token(const struct outline *outline, uint32_t unit, uint32_t i)
{
    const struct unit *units = outline->units.items;
    const uint32_t *owners = outline->owners[units[unit].file];
    while (i < units[unit].end && owners[i] != unit)
        i = owners[i] > unit ? units[owners[i]].end : i + 1;
    return i;
}

#define for_each_own_token(i, outline, unit)                                                       \
    for (uint32_t(i) = unit_own_token(outline, unit, (outline)->units.items[unit].first);          \
         (i) < (outline)->units.items[unit].end; (i) = unit_own_token(outline, unit, (i) + 1))
