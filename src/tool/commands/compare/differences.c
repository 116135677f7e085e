#include "tool/commands/compare/differences.h"

#include "engine/base/text.h"
#include "tool/support/must.h"

// What a side does to a variable in every try, however its programs differ from one another.
struct variable_use {
    VECTOR(const struct seen_variable *) changes;
    uint64_t hash; // of the changes, in any order
    bool varies;   // it is also changed in ways that differ from try to try
};

// Keep a change if two tries made it, or if only one set the variable and fewer than two passed.
static bool is_steady(const struct side *side, const struct seen_variable *change)
{
    size_t tries_with_name = 0, tries_with_value = 0;
    vector_for_each (observation, &side->observations) {
        bool has_name = false;
        vector_for_each (other, &(*observation)->variables) {
            if (text_equal(other->name, change->name)) {
                has_name = true;
                tries_with_value += other->value_hash == change->value_hash;
            }
        }
        tries_with_name += has_name;
    }
    return tries_with_value > 1 || (tries_with_name == 1 && side->observed_passes < 2);
}

static struct variable_use use_of(struct arena *arena, const struct side *side, const char *name)
{
    struct variable_use use = {0};
    struct map known = {0};
    vector_for_each (observation, &side->observations) {
        vector_for_each (change, &(*observation)->variables) {
            uint64_t key = change->value_hash + change->unset;
            if (!text_equal(change->name, name) || map_get(&known, key))
                continue;
            must(map_put(arena, &known, key, change));
            if (!is_steady(side, change)) {
                use.varies = true;
            } else {
                must_push(arena, &use.changes, change);
                use.hash += key;
            }
        }
    }
    return use;
}

static void add_variable(struct differences *out, struct arena *arena, const struct side *sides,
                         size_t count, const char *name)
{
    struct difference difference = {.kind = DIFFERENT_ENVIRONMENT, .name = name};
    struct variable_use first = {0};
    bool differs = false;
    for (size_t i = 0; i < count; i++) {
        if (sides[i].observations.count == 0)
            continue;
        struct variable_use use = use_of(arena, &sides[i], name);
        struct difference_part part = {.side = i, .state = use.varies ? "set" : "inherited"};
        bool is_set = use.varies;
        vector_for_each (change, &use.changes) {
            is_set |= !(*change)->unset;
            part.state = is_set ? "set" : "unset";
            if ((*change)->value)
                must_push(arena, &part.values, (*change)->value);
        }
        if (difference.parts.count == 0)
            first = use;
        differs |= use.hash != first.hash || use.varies != first.varies;
        must_push(arena, &difference.parts, part);
    }
    if (differs)
        must_push(arena, &out->list, difference);
}

static void add_environment(struct differences *out, struct arena *arena, const struct side *sides,
                            size_t count)
{
    struct map names = {0};
    for (const struct side *side = sides; side < sides + count; side++) {
        vector_for_each (observation, &side->observations) {
            vector_for_each (change, &(*observation)->variables) {
                uint64_t key = hash_text(HASH_START, change->name);
                if (!map_get(&names, key))
                    add_variable(out, arena, sides, count, change->name);
                must(map_put(arena, &names, key, change));
            }
        }
    }
}

enum { RANK_COUNT = 5 };

static int rank_of(const struct difference *difference)
{
    if (difference->on_crashing_stack)
        return 0;
    if (difference->kind == DIFFERENT_OUTPUT)
        return 1;
    if (difference->kind == DIFFERENT_ENVIRONMENT)
        return 3;
    vector_for_each (part, &difference->parts)
        if (!part->path)
            return 4;
    return 2;
}

struct differences differences_find(struct arena *arena, const struct side *sides, size_t count)
{
    struct differences found = {0};
    differences_add_files(&found, arena, sides, count);
    add_environment(&found, arena, sides, count);
    differences_add_output(&found, arena, sides, count);
    for (size_t i = 0; i < count; i++)
        if (sides[i].observed_passes == 0)
            must_push(arena, &found.incomplete,
                      MESSAGE(arena, "side-never-passed",
                              "{side:word} was not seen to pass, so it may have more to run",
                              side_name(i)));

    struct differences sorted = {.incomplete = found.incomplete};
    for (int rank = 0; rank < RANK_COUNT; rank++)
        vector_for_each (difference, &found.list)
            if (rank_of(difference) == rank)
                must_push(arena, &sorted.list, *difference);
    return sorted;
}
