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
        vector_push(arena, &place->calls,
                    (struct source_call){.function = name_of_die(arena, scopes[i]),
                                         .position = position,
                                         .scopes = scopes + i,
                                         .scope_count = (unsigned)(end - i)});
        position = dwarf_call_position(scopes[i]);
        end = i;
    }
}

static void add_go_calls(struct arena *arena, const struct go_function *function, uint64_t address,
                         source_calls *calls)
{
    for (;;) {
        struct source_call call = {.position = go_position(function, address)};
        const char *inlined = NULL;
        if (calls->count < MAX_SCOPES && go_leave_inlined(function, &address, &inlined) && !inlined)
            call.position = (struct source_position){0}; // it is another function's
        call.function = inlined ? inlined : function->name;
        if (!vector_push(arena, calls, call) || !inlined)
            return;
    }
}

bool place_apply_naming_rules(struct module *module, struct arena *arena, uint64_t address,
                              const char *symbol, source_calls *calls)
{
    // Crystal's DWARF has the bare method, and only its symbol has the type.
    if (calls->items[calls->count - 1].function)
        return symbol && symbol[0] == '*';
    struct go_function go;
    if (calls->count > 1 || !go_function_at(module, address, &go))
        return symbol != NULL;
    calls->count = 0;
    add_go_calls(arena, &go, address, calls);
    return false;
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
    } else {
        place->entry = go_function_at(module, address, &go) ? go.start : place->entry;
        vector_push(module->arena, &place->calls, (struct source_call){.position = position});
    }
    if (!place->calls.count)
        return NULL;
    if (place_apply_naming_rules(module, module->arena, address, place->symbol, &place->calls))
        place->calls.items[place->calls.count - 1].function =
            name_of_symbol(module->arena, place->symbol);
    return place;
}

static size_t aliases_at(struct module *module, uint64_t entry, struct symbol out[MAX_ALIASES])
{
    return symbol_table_aliases(&module->symbols, entry - module->symbols_bias, out, MAX_ALIASES);
}

bool module_has_alias(struct module *module, uint64_t entry, const char *name)
{
    struct symbol aliases[MAX_ALIASES];
    for (size_t i = aliases_at(module, entry, aliases); i-- > 0;)
        if (text_equal(aliases[i].name, name))
            return true;
    return false;
}

// The variants of a C++ constructor or destructor differ only in a digit: C1 and C2, D1 and D2.
static bool is_same_function(const char *a, const char *b)
{
    size_t i = 0;
    while (a[i] && a[i] == b[i])
        i++;
    return a[i] == b[i] || (i > 2 && name_is_mangled(a) && a[i] && b[i] && strchr("CD", a[i - 1]) &&
                            a[i] + b[i] == '1' + '2' && text_equal(a + i + 1, b + i + 1));
}

bool module_may_share_code(struct module *module, uint64_t entry)
{
    enum code_merging merging = module_code_merging(module);
    struct symbol aliases[MAX_ALIASES];
    for (size_t i = merging == MERGING_KEEPS_SYMBOLS ? aliases_at(module, entry, aliases) : 0;
         i-- > 1;)
        if (!is_same_function(aliases[0].name, aliases[i].name))
            return true;
    return merging == MERGING_DROPS_SYMBOLS;
}

static const char *list_merged(const struct place *place)
{
    struct arena *arena = place->module->arena;
    struct symbol aliases[MAX_ALIASES];
    size_t count = aliases_at(place->module, place->entry, aliases), listed = 0;
    if (count < 2 || module_code_merging(place->module) == MERGING_NONE)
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
    if (!name || module_code_merging(module) == MERGING_NONE)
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
    named->calls.items[0].function = name_of_die(module->arena, callee);
    return named;
}

// Only a call straight to the function counts, since a tail call may have come between.
static bool arrives_at(const struct place *place, struct die callee, uint64_t return_address)
{
    struct module *module = place->module;
    if (module_has_alias(module, place->entry, die_symbol_name(callee)))
        return true;
    const struct elf *file = module_file(module);
    const struct arch *arch = file ? arch_for_elf(file->machine, file->word_size) : NULL;
    if (!arch)
        return false;
    struct bytes code = bytes_clip(elf_bytes_at(file, return_address - module->bias - LONGEST_CALL),
                                   0, LONGEST_CALL);
    struct call call;
    return code.size == LONGEST_CALL && arch->ends_with_call(code, return_address, &call) &&
           call.direct && zero_extend(call.target, file->word_size) == place->entry;
}

const struct place *place_called_from(const struct place *place, const struct place *caller)
{
    struct module *module = place->module;
    if (caller->module != module || caller->merged_with ||
        !module_may_share_code(module, place->entry))
        return place;
    uint64_t key = hash_bytes(HASH_START, (const void *[]){place, caller}, 2 * sizeof(void *));
    const struct place *found = map_get(&module->called_places, key);
    if (found)
        return found;
    struct call_site site;
    uint64_t return_address = caller->address + 1;
    bool is_known =
        dwarf_find_call_site(caller->function, return_address - module->debug_bias, &site) &&
        arrives_at(place, call_site_callee(&site), return_address);
    found = is_known ? place_called_as(place, call_site_callee(&site)) : place;
    map_put(module->arena, &module->called_places, key, (void *)found);
    return found;
}
