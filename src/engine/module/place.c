#include "engine/module/place.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/module/go.h"
#include "engine/module/names.h"

enum { MAX_MERGED = 8, MAX_ALIASES = 64, SHOWN_ALIASES = 3, SEARCHABLE_DWARF = 64 << 20 };

static bool is_call(struct die scope)
{
    return die_tag(scope) == DW_TAG_inlined_subroutine || die_tag(scope) == DW_TAG_subprogram;
}

static void add_dwarf_calls(struct place *place, struct source_position position)
{
    struct arena *arena = place->module->arena;
    struct die found[MAX_SCOPES];
    size_t end =
        dwarf_scopes_at(place->function, place->address - place->module->debug_bias, found);
    const struct die *scopes = arena_copy(arena, found, end * sizeof *found);
    for (size_t i = end; scopes && i-- > 0;) {
        if (!is_call(scopes[i]))
            continue;
        const char *name = name_of_die(arena, scopes[i], i == 0 ? place->symbol : NULL);
        if (!name && i == 0 && place->symbol)
            name = name_of_symbol(arena, place->symbol);
        vector_push(arena, &place->calls,
                    (struct source_call){name, position, scopes + i, end - i});
        position = dwarf_call_position(scopes[i]);
        end = i;
    }
}

static void add_go_calls(struct place *place, const struct go_function *function)
{
    place->entry = function->start;
    for (uint64_t address = place->address;;) {
        struct source_call call = {.position = go_position(function, address)};
        const char *inlined =
            place->calls.count < MAX_SCOPES ? go_leave_inlined(function, &address) : NULL;
        call.function = inlined ? inlined : function->name;
        if (!vector_push(place->module->arena, &place->calls, call) || !inlined)
            return;
    }
}

// `unit` and `function` may be null.
static struct place *make_place(struct module *module, uint64_t address, struct dwarf_unit *unit,
                                struct die function)
{
    struct place *place = arena_new(module->arena, struct place);
    if (!place)
        return NULL;
    *place = (struct place){.module = module, .address = address, .function = function};
    struct symbol symbol;
    if (module_symbol_at(module, address, &symbol)) {
        place->symbol = symbol.name;
        place->entry = symbol.address;
    }
    struct source_position position = {0};
    struct go_function go;
    if (unit)
        dwarf_position_of(unit, address - module->debug_bias, function, &position);
    if (die_entry_address(function, &place->entry)) {
        place->entry += module->debug_bias;
        add_dwarf_calls(place, position);
    } else if (go_function_at(module, address, &go)) {
        add_go_calls(place, &go);
    } else {
        const char *name = place->symbol ? name_of_symbol(module->arena, place->symbol) : NULL;
        vector_push(module->arena, &place->calls, (struct source_call){name, position});
    }
    return place->calls.count ? place : NULL;
}

static size_t aliases_of(const struct place *place, struct symbol out[MAX_ALIASES])
{
    struct module *module = place->module;
    return symbol_table_aliases(&module->symbols, place->entry - module->symbols_bias, out,
                                MAX_ALIASES);
}

static const char *list_merged(const struct place *place)
{
    struct arena *arena = place->module->arena;
    struct symbol aliases[MAX_ALIASES];
    size_t count = aliases_of(place, aliases), listed = 0;
    if (count < 2 || !module_may_merge_functions(place->module))
        return NULL;
    const char *own_symbol = die_symbol_name(place->function);
    const char *own = name_of_symbol(arena, own_symbol ? own_symbol : place->symbol);
    struct writer list = writer_to_arena(arena);
    for (size_t i = 0; i < count; i++) {
        const char *name = name_of_symbol(arena, aliases[i].name);
        if (!text_equal(name, own) && listed++ < SHOWN_ALIASES)
            writer_printf(&list, "%s%s", list.length ? ", " : "", name);
    }
    if (listed > SHOWN_ALIASES)
        writer_puts(&list, " and others");
    return listed ? writer_text(&list) : NULL;
}

static struct dwarf_unit *unit_at(struct module *module, uint64_t address)
{
    // The start code seldom has debug info, and to prove that would take reading every unit.
    const struct elf *file = module_file(module);
    struct dwarf *dwarf = module_dwarf(module);
    struct symbol symbol;
    bool is_start_code = file && module_symbol_at(module, address, &symbol) &&
                         symbol.address == file->entry + module->bias &&
                         text_equal(symbol.name, "_start");
    struct dwarf_unit *unit = NULL;
    if (dwarf && (!is_start_code || dwarf->sections[DEBUG_INFO].whole.size < (1 << 20)))
        dwarf_units_for(dwarf, address - module->debug_bias, &unit, 1);
    return unit;
}

// Assemblers describe each alias of a function. The last is the one that gdb shows.
static struct die function_in(struct module *module, struct dwarf_unit *unit, uint64_t address)
{
    struct die function = {0};
    if (unit)
        dwarf_functions_at(unit, address - module->debug_bias, &function, 1);
    return function;
}

struct die module_function_at(struct module *module, uint64_t address)
{
    return function_in(module, unit_at(module, address), address);
}

const struct place *module_place(struct module *module, uint64_t address)
{
    struct place *place = map_get(&module->places, address);
    if (place)
        return place;
    struct dwarf_unit *unit = unit_at(module, address);
    place = make_place(module, address, unit, function_in(module, unit, address));
    if (place) {
        place->merged_with = place->symbol ? list_merged(place) : NULL;
        map_put(module->arena, &module->places, address, place);
    }
    return place;
}

const struct place *module_bare_place(struct module *module, uint64_t address)
{
    struct place *place = module ? arena_new(module->arena, struct place) : NULL;
    if (!place)
        return NULL;
    *place = (struct place){module, address};
    return vector_push(module->arena, &place->calls, (struct source_call){0}) ? place : NULL;
}

// gold points the debug info of every twin at the code that it kept.
static const struct place *find_twin(const struct place *place, const char *name)
{
    struct module *module = place->module;
    uint64_t address = place->address - module->debug_bias;
    struct dwarf_unit *units[MAX_MERGED];
    struct die twins[MAX_MERGED];
    size_t unit_count =
        module->dwarf ? dwarf_units_for(module->dwarf, address, units, MAX_MERGED) : 0;
    for (size_t u = 0; u < unit_count; u++)
        for (size_t i = dwarf_functions_at(units[u], address, twins, MAX_MERGED); i-- > 0;)
            if (text_equal(die_symbol_name(twins[i]), name))
                return make_place(module, place->address, units[u], twins[i]);
    return NULL;
}

// lld and mold drop a twin's addresses, and mold its symbol too. A mere alias has no definition.
static bool is_discarded_twin(struct module *module, struct die callee, const char *name)
{
    struct dwarf *dwarf = module->dwarf;
    uint64_t entry;
    if (!dwarf)
        return true;
    if (!callee.abbreviation->has_addresses) {
        if (dwarf->sections[DEBUG_INFO].whole.size > SEARCHABLE_DWARF)
            return true;
        callee = dwarf_find_definition(dwarf, name);
    }
    return die_exists(callee) && !die_entry_address(callee, &entry);
}

const struct place *place_called_as(const struct place *place, struct die callee)
{
    struct module *module = place->module;
    const char *name = die_symbol_name(callee);
    if (!name || !module_may_merge_functions(module))
        return place;
    const char *own_symbol =
        die_exists(place->function) ? die_symbol_name(place->function) : place->symbol;
    const char *called = name_of_symbol(module->arena, name);
    bool is_own = own_symbol && text_equal(called, name_of_symbol(module->arena, own_symbol));
    const struct place *twin = !is_own || place->merged_with ? find_twin(place, name) : NULL;
    if (twin)
        return twin;
    // The name is known, but the lines and variables there are the other function's.
    struct place *named = !is_own && is_discarded_twin(module, callee, name)
                              ? make_place(module, place->address, NULL, (struct die){0})
                              : NULL;
    if (!named)
        return place;
    named->symbol = name;
    named->calls.items[0].function = name_of_die(module->arena, callee, NULL);
    return named;
}
