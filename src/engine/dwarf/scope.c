#include "engine/dwarf/scope.h"

#include "engine/base/text.h"

enum { MAX_PARAMETERS = 256 };

// Most functions stand at the top or in a namespace, where stepping over the rest finds them fast.
// Lambdas and nested functions lie deeper, so a miss indexes the whole unit.
struct function_index {
    range_table ranges; // the value is the entry's offset in the unit
    bool is_whole;
};

static bool is_namespace(struct die die)
{
    return die_tag(die) == DW_TAG_namespace || die_tag(die) == DW_TAG_module;
}

static void index_function(struct die function)
{
    struct dwarf_unit *unit = function.unit;
    if (die_tag(function) == DW_TAG_subprogram)
        for (struct range_list list = die_ranges(function); range_list_next(&list);)
            range_table_add(unit->arena, &unit->functions->ranges, list.start, list.end,
                            die_offset(function));
}

static void index_functions(struct dwarf_unit *unit, bool whole)
{
    struct function_index *index = unit->functions;
    index->is_whole = whole;
    index->ranges.count = 0;
    if (whole) {
        for (struct die_scan scan = {unit}; die_scan_next(&scan);)
            index_function(scan.at);
    } else {
        struct die_walk walk = {.at = die_root(unit)};
        while (die_walk_next(&walk, walk.depth == 0 || is_namespace(walk.at)))
            index_function(walk.at);
    }
    range_table_seal(&index->ranges);
}

size_t dwarf_functions_at(struct dwarf_unit *unit, uint64_t address, struct die *out, size_t limit)
{
    unit = dwarf_full_unit(unit);
    if (!unit->functions) {
        if (!(unit->functions = arena_new(unit->arena, struct function_index)))
            return 0;
        index_functions(unit, false);
    }
    const range_table *ranges = &unit->functions->ranges;
    if (!unit->functions->is_whole && !range_table_find(ranges, address, NULL))
        index_functions(unit, true);

    size_t count = 0;
    for (const struct range *range = NULL;
         count < limit && (range = range_table_find(ranges, address, range));)
        out[count++] = die_at(unit, range->value);
    return count;
}

static bool is_block(struct die die)
{
    unsigned tag = die_tag(die);
    return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

static struct die inner_scope(struct die scope, uint64_t address)
{
    struct die_walk walk = {.at = scope};
    // A block with no addresses of its own is looked through.
    while (die_walk_next(&walk, walk.depth == 0 ||
                                    (is_block(walk.at) && !walk.at.abbreviation->has_addresses)))
        if ((is_block(walk.at) || die_tag(walk.at) == DW_TAG_inlined_subroutine) &&
            die_covers(walk.at, address))
            return walk.at;
    return (struct die){0};
}

size_t dwarf_scopes_at(struct die function, uint64_t address, struct die out[MAX_SCOPES])
{
    size_t count = 0;
    for (struct die scope = function; die_exists(scope) && count < MAX_SCOPES;
         scope = inner_scope(scope, address))
        out[count++] = scope;
    return count;
}

static bool next_parameter(struct die_walk *walk)
{
    while (die_walk_next(walk,
                         walk->depth == 0 || die_tag(walk->at) == DW_TAG_GNU_formal_parameter_pack))
        if (die_tag(walk->at) == DW_TAG_formal_parameter &&
            !die_inherited(walk->at, DW_AT_variable_parameter).number) // Go's results
            return true;
    return false;
}

// An instance may leave out parameters or reorder them, so its origin gives the order.
void dwarf_add_parameters(struct arena *arena, struct die function, dies *out)
{
    size_t first = out->count;
    struct die origin = die_origin(function);
    for (struct die_walk walk = {.at = origin};
         out->count - first < MAX_PARAMETERS && next_parameter(&walk);)
        vector_push(arena, out, walk.at);
    if (die_same(origin, function))
        return;

    for (struct die_walk walk = {.at = function};
         out->count - first < MAX_PARAMETERS && next_parameter(&walk);) {
        struct die declared = die_origin(walk.at);
        size_t i = first;
        while (i < out->count && !die_same(out->items[i], declared))
            i++;
        if (i < out->count)
            out->items[i] = walk.at;
        else
            vector_push(arena, out, walk.at);
    }
}

void dwarf_add_variables(struct arena *arena, struct die scope, dies *out)
{
    die_for_each_child (child, scope)
        if (die_tag(child) == DW_TAG_variable && !die_attribute(child, DW_AT_declaration).form &&
            !die_inherited(child, DW_AT_artificial).number)
            vector_push(arena, out, child);
}

bool dwarf_next_call_site(struct die_walk *walk, struct call_site *out)
{
    while (die_walk_next(walk, walk->depth == 0 || is_block(walk->at) ||
                                   die_tag(walk->at) == DW_TAG_inlined_subroutine)) {
        struct die die = walk->at;
        if (die_tag(die) != DW_TAG_call_site && die_tag(die) != DW_TAG_GNU_call_site)
            continue;
        *out = (struct call_site){
            .die = die,
            .is_tail_call = die_either(die, DW_AT_call_tail_call, DW_AT_GNU_tail_call).number,
        };
        if (attribute_address(die_either(die, DW_AT_call_return_pc, DW_AT_low_pc),
                              &out->return_address))
            return true;
        // Clang gives a tail call's own address. Any address just past its start will serve.
        if (attribute_address(die_attribute(die, DW_AT_call_pc), &out->return_address)) {
            out->return_address++;
            return true;
        }
    }
    return false;
}

bool dwarf_find_call_site(struct die function, uint64_t return_address, struct call_site *out)
{
    for (struct die_walk walk = {.at = function};
         die_exists(function) && dwarf_next_call_site(&walk, out);)
        if (out->return_address == return_address)
            return true;
    return false;
}

struct die call_site_callee(const struct call_site *site)
{
    return attribute_die(die_either(site->die, DW_AT_call_origin, DW_AT_abstract_origin));
}

const char *die_symbol_name(struct die function)
{
    const char *name = die_linkage_name(function);
    return name ? name : die_name(function);
}

struct die dwarf_find_definition(struct dwarf *dwarf, const char *symbol_name)
{
    for (struct dwarf_unit *unit = NULL; (unit = dwarf_next_unit(dwarf, unit));) {
        struct die_walk walk = {.at = die_root(dwarf_full_unit(unit))};
        while (die_walk_next(&walk, walk.depth == 0 || is_namespace(walk.at)))
            if (die_tag(walk.at) == DW_TAG_subprogram && walk.at.abbreviation->has_addresses &&
                text_equal(die_symbol_name(walk.at), symbol_name))
                return walk.at;
    }
    return (struct die){0};
}

bool dwarf_is_optimised(struct die function)
{
    const char *producer = attribute_string(die_attribute(die_root(function.unit), DW_AT_producer));
    if (text_starts_with(producer, "GNU") && text_contains(producer, " -"))
        return text_contains(producer, " -O") && !text_contains(producer, " -O0");
    return die_either(function, DW_AT_call_all_calls, DW_AT_GNU_all_call_sites).form;
}
