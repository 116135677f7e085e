/* reach.h: which declarations of C and C++ can be reached by name from a few roots.
 *
 * A declaration is reached when something reached mentions its name, and its class or function is
 * reached too. An overload, operator or specialization also waits for the classes in its signature,
 * since nothing could pick it without them. What has no name, as a statement, comes with its
 * parent.
 *
 * The nodes are an outline's units, and after them one for each unit's function body. Files, and
 * the units of other languages, are always reached. */
#pragma once

#include "engine/base/map.h"
#include "tool/commands/reduce/text/declaration.h"

enum reach_rule {
    REACH_ALWAYS,
    REACH_WITH_PARENT,
    REACH_BY_NAME,
    REACH_NEVER, // unless it is a root, as a static assertion
};

typedef VECTOR(uint32_t) symbol_list;

struct reach_node {
    enum reach_rule rule;
    uint32_t parent;
    uint32_t scope;       // the class, body or statement that it is in; or NONE
    uint32_t set;         // the symbol of the overloads that it is one of; or NONE
    uint32_t declared_by; // in its class, if it is defined outside; or NONE
    bool is_member, is_code;
    bool is_optional; // its name means something without it
    symbol_list names, mentions;
    symbol_list awaited,
        parameters; // classes: it waits for all of the first, and one of the second
};

struct reach {
    const struct outline *outline;
    const struct declaration *declarations;
    struct reach_node *nodes;
    uint32_t count, symbol_count;
    struct map symbols;
};

struct reach reach_read(struct arena *arena, const struct outline *outline);

static inline uint32_t reach_body(const struct reach *reach, uint32_t unit)
{
    return reach->outline->units.count + unit;
}

static inline uint32_t reach_unit(const struct reach *reach, uint32_t node)
{
    return node % reach->outline->units.count;
}

// Marks the nodes that the roots reach, among those that are not gone. The walk reaches a barrier
// but does not go on from it. `barriers` may be NULL.
bool *reach_from(struct arena *arena, const struct reach *reach, const bool *roots,
                 const bool *gone, const bool *barriers);

// Adds to the nodes that are gone those that cannot stay without them.
void reach_spread(const struct reach *reach, bool *gone);

// Spreads them, and makes the tree without them.
struct file_tree reach_prune(struct arena *arena, const struct reach *reach, bool *gone);

bool reach_node_is_named(const struct reach *reach, uint32_t node, struct bytes word);
