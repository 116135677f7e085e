#include "engine/value/lookup.h"

#include "engine/base/text.h"
#include "engine/dwarf/type.h"
#include "engine/module/names.h"

void lookup_without_limit(struct space *space)
{
    if (space->search_limit == UINT64_MAX)
        return;
    space->search_limit = UINT64_MAX;
    space->types = space->vtables = space->runtime_types =
        (struct map){0}; // they remember what was not found
}

static bool may_search(const struct space *space)
{
    return space->searched_bytes < (space->search_limit ?: LOOKUP_BUDGET);
}

bool lookup_in_unit(struct space *space, struct dwarf_unit *unit, bool enters_records,
                    entry_visitor *visit, void *context)
{
    if (!unit || !may_search(space))
        return false;
    unit = dwarf_full_unit(unit);
    space->searched_bytes += unit->bytes.size;
    struct die_walk walk = {.at = die_root(unit)};
    while (die_walk_next(&walk, walk.depth == 0 || die_tag(walk.at) == DW_TAG_namespace ||
                                    die_tag(walk.at) == DW_TAG_module ||
                                    (enters_records && type_is_record(walk.at))))
        if (visit(context, walk.at))
            return true;
    return false;
}

bool lookup_in_dwarf(struct space *space, struct dwarf *dwarf, struct dwarf_unit *first,
                     bool enters_records, entry_visitor *visit, void *context)
{
    if (lookup_in_unit(space, first, enters_records, visit, context))
        return true;
    first = first ? dwarf_linked_unit(first) : NULL;
    // dwz moves what several files share to a supplement.
    for (int i = 0; i < 2 && dwarf && may_search(space); i++, dwarf = dwarf_supplement(dwarf))
        for (struct dwarf_unit *unit = NULL;
             may_search(space) && (unit = dwarf_next_unit(dwarf, unit));)
            if (unit != first && lookup_in_unit(space, unit, enters_records, visit, context))
                return true;
    return false;
}

const char *name_last_part(const char *qualified)
{
    const char *last = qualified;
    int depth = 0;
    for (const char *c = qualified; *c; c++) {
        depth += (*c == '<' || *c == '(') - (*c == '>' || *c == ')');
        if (depth == 0 && c[0] == ':' && c[1] == ':')
            last = c + 2;
    }
    return last;
}

struct definition_search {
    struct arena *arena;
    const char *qualified, *last;
    struct die found;
};

static bool is_the_definition(void *context, struct die entry)
{
    struct definition_search *s = context;
    unsigned tag = die_tag(entry);
    if (!(type_is_record(entry) || tag == DW_TAG_base_type || tag == DW_TAG_enumeration_type) ||
        die_attribute(entry, DW_AT_declaration).form || !text_equal(die_name(entry), s->last) ||
        !text_equal(name_in_scope_of(s->arena, entry, s->last), s->qualified))
        return false;
    s->found = entry;
    return true;
}

struct die lookup_definition(struct space *space, struct dwarf_unit *near, const char *qualified)
{
    struct definition_search s = {
        .arena = space->arena, .qualified = qualified, .last = name_last_part(qualified)};
    bool is_nested = s.last != qualified;
    struct dwarf *own = near ? dwarf_linked_unit(near)->dwarf : NULL;
    if (lookup_in_dwarf(space, own, near, is_nested, is_the_definition, &s))
        return s.found;
    // A library that the program only links to is not opened for this, unless the user is waiting.
    vector_for_each (module, &space->modules) {
        bool is_near = *module == space->program || (*module)->places.count;
        if (!is_near && space->search_limit != UINT64_MAX)
            continue;
        const struct elf *file = module_file(*module);
        struct dwarf *dwarf =
            file && (*module == space->program || elf_find_section(file, ".debug_info"))
                ? module_dwarf(*module)
                : NULL;
        if (dwarf != own && lookup_in_dwarf(space, dwarf, NULL, is_nested, is_the_definition, &s))
            break;
    }
    return s.found;
}

const struct die *lookup_remember(struct space *space, struct map *map, uint64_t key,
                                  struct die found)
{
    static const struct die none;
    struct die *kept = arena_copy(space->arena, &found, sizeof found);
    return kept && map_put(space->arena, map, key, kept) ? kept : &none;
}
