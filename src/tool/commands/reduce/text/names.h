/* names.h: guesses which unit defines which name, and how far that name is seen.
 *
 * It goes by shapes that most languages share: a word after `class` or `def`, a word before `=`,
 * a word after a type, the parameters of a function, and the names in an import. */
#pragma once

#include "engine/base/map.h"
#include "tool/commands/reduce/text/outline.h"

enum unit_shape {
    SHAPE_PLAIN,
    SHAPE_FUNCTION,
    SHAPE_TYPE,      // what it defines are members
    SHAPE_NAMESPACE, // what it defines is as good as global
};

struct definition {
    uint32_t unit, token;
    uint32_t scope; // the unit in which it is seen unqualified
    // Each of these lists holds definitions of one name, from the last in the text to the first.
    struct definition *next, *next_in_scope, *next_public;
};

struct name {
    struct definition *all;
    struct definition *public; // those that other scopes and files can reach
    uint32_t count, public_count;
    uint32_t hub; // for the user of this table; NONE at first
};

struct names {
    const struct outline *outline;
    uint8_t *shapes;  // for each unit
    uint64_t *titles; // for each unit: the key of the first name that it defines, or 0
    bool **defining;  // for each file, and each of its tokens
    struct map by_key, by_scope;
};

struct names names_find(struct arena *arena, const struct outline *outline);

// What a name is looked up by.
uint64_t word_key(struct bytes word);

// NULL if the project does not define it.
static inline struct name *names_lookup(const struct names *names, uint64_t key)
{
    return map_get(&names->by_key, key);
}

// The latest definition of the name in just that scope, or NULL.
const struct definition *names_in_scope(const struct names *names, uint64_t key, uint32_t scope);

// Whether token i follows `.`, `->`, `::` or `@`.
bool token_is_qualified(const struct source *source, uint32_t i);
