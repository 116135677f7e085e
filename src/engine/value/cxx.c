#include "engine/value/cxx.h"

#include "engine/base/text.h"
#include "engine/value/lookup.h"

// The first argument as the class's name spells it, less a `const` that is not a pointer's.
static struct value_type argument_by_name(struct space *space, struct die class)
{
    const char *start = strchr(die_name(class) ?: "", '<'), *end = start;
    for (int depth = 0; end && *end && (depth += (*end == '<') - (*end == '>')); end++)
        if (depth == 1 && *end == ',')
            break;
    if (!start++ || !*end)
        return type_of((struct die){0});
    unsigned stars = 0;
    for (; end > start && strchr(" *", end[-1]); end--)
        stars += end[-1] == '*';
    start += text_starts_with(start, "const ") ? strlen("const ") : 0;
    uintptr_t key = (uintptr_t) class.start + 1; // no other entry starts there
    const struct die *found = map_get(&space->types, key);
    if (!found) {
        const char *name =
            arena_strndup(space->arena, start, end > start ? (size_t)(end - start) : 0);
        struct die type = lookup_definition(space, class.unit, name ?: "");
        found = lookup_remember(space, &space->types, key, type);
    }
    struct value_type type = type_of(*found);
    type.pointers = die_exists(*found) ? (uint8_t)stars : 0;
    return type;
}

struct value_type cxx_type(struct object object, size_t index, const char *inner)
{
    struct die class = object_definition(object), argument = record_type_argument(class, index);
    argument = die_exists(argument) ? argument : record_inner_type(class, inner);
    return die_exists(argument) || index || !die_exists(class)
               ? type_of(argument)
               : argument_by_name(object.space, class);
}

uint64_t cxx_header_size(struct object beside, struct value_type node)
{
    struct object header = object_at(beside, node, 0);
    uint64_t end = 0;
    vector_for_each (member, &object_record(header)->members)
        end = max_u64(end, member->offset + object_size(object_field(header, member)));
    return end;
}
