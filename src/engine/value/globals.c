#include "engine/value/globals.h"

#include "engine/base/text.h"
#include "engine/dwarf/line_program.h"
#include "engine/dwarf/type.h"
#include "engine/module/label.h"
#include "engine/module/names.h"
#include "engine/module/variables.h"
#include "engine/unwind/thread_local.h"
#include "engine/value/lookup.h"

enum { MAX_RIVALS = 8, MAX_DEBUG_INFO = 128 << 20 }; // all of a module's is read to find an address

struct global_search {
    struct space *space;
    const struct global_query *query;
    const char *name, *last;
    bool is_rooted; // it began with "::"
    struct module *module;
    globals found;
    struct die declared; // gives the type of one that only a symbol places
    bool is_settled;     // by one that no other can rival
};

// A library's variable that the program uses was copied into the program.
static void follow_copy(struct space *space, struct global *global)
{
    uint64_t copy =
        global->module != space->program && space->program &&
                die_inherited(global->die, DW_AT_external).number &&
                space_module_at(space, global->object.address) == global->module
            ? module_own_symbol(space->program, SHT_DYNSYM, die_symbol_name(global->die))
            : 0;
    global->object.address = copy ? copy : global->object.address;
}

static bool is_in_file(struct die die, const char *file)
{
    struct attribute number = die_inherited(die, DW_AT_decl_file);
    return number.form &&
           text_equal(path_base_name(dwarf_file_path(number.unit, number.number) ?: ""), file);
}

static bool has_name(const struct global_search *s, const char *own)
{
    size_t length = strlen(own), wanted = strlen(s->last);
    return strcmp(own, s->last) == 0 ||
           (length > wanted &&
            (own[length - wanted - 1] == '.' || own[length - wanted - 1] == '/') &&
            strcmp(own + length - wanted, s->last) == 0); // Go's
}

static bool is_same_thing(const struct global_search *s, const struct global *a,
                          const struct global *b)
{
    if (object_has_address(a->object) && object_has_address(b->object) && !s->query->wants_type)
        return a->object.address == b->object.address;
    return text_equal(a->name, b->name) && a->object.bits == b->object.bits &&
           (!s->query->wants_type || type_size(a->die) == type_size(b->die) || !type_size(a->die) ||
            !type_size(b->die));
}

static bool consider(struct global_search *s, struct die entry, struct die enumeration)
{
    const struct global_query *query = s->query;
    const char *own = die_name(entry);
    if (own && !has_name(s, own) && query->passed)
        query->passed(query->context, own);
    if (!own || !has_name(s, own) || (query->file && !is_in_file(entry, query->file)))
        return false;
    struct global global = {
        .name = name_in_scope_of(s->space->arena, entry, own), .module = s->module, .die = entry};
    bool is_scoped = die_attribute(enumeration, DW_AT_enum_class).number;
    if (die_exists(enumeration) && !is_scoped && !text_ends_with(global.name, s->name))
        global.name = name_in_scope_of(s->space->arena, enumeration, own);
    size_t extra = strlen(global.name) - strlen(s->name);
    if (!text_ends_with(global.name, s->name) ||
        (extra && (s->is_rooted || !strchr(":./", global.name[extra - 1]))))
        return false;
    if (die_exists(enumeration)) {
        global.object =
            object_holding((struct object){.space = s->space, .language = entry.unit->language},
                           type_of(enumeration), die_attribute(entry, DW_AT_const_value).number);
    } else if (!query->wants_type) {
        global.object =
            global_object(s->space, s->module, query->frame ? query->frame->thread : NULL, entry);
        follow_copy(s->space, &global);
        if (object_has_address(global.object) && global.object.address == s->module->debug_bias)
            return false; // the linker discarded it
    }
    vector_for_each (known, &s->found)
        if (is_same_thing(s, known, &global))
            return false;
    s->is_settled =
        extra == 0 && (query->wants_type || die_inherited(entry, DW_AT_external).number);
    s->found.count *= !s->is_settled;
    vector_push(s->space->arena, &s->found, global);
    return s->is_settled || s->found.count == MAX_RIVALS;
}

static bool visit_entry(void *context, struct die entry)
{
    struct global_search *s = context;
    unsigned tag = die_tag(entry);
    if (s->query->wants_type)
        return (type_is_record(entry) || tag == DW_TAG_typedef || tag == DW_TAG_base_type ||
                tag == DW_TAG_enumeration_type) &&
               !type_is_declaration(entry) && consider(s, entry, (struct die){0});
    if (tag == DW_TAG_enumeration_type)
        die_for_each_child (enumerator, entry)
            if (consider(s, enumerator, entry))
                return true;
    if (tag == DW_TAG_variable && type_is_declaration(entry) && !die_exists(s->declared) &&
        text_equal(die_symbol_name(entry), s->name))
        s->declared = entry;
    return (tag == DW_TAG_variable || tag == DW_TAG_member) &&
           (die_attribute(entry, DW_AT_location).form ||
            die_attribute(entry, DW_AT_const_value).form) &&
           consider(s, entry, (struct die){0});
}

// The system's debug info is slow to open, so unless it is open, a library's symbols must first
// hold the name.
static bool may_define(struct module *module, const char *name)
{
    const struct elf *file = module_file(module);
    return file && (module->dwarf || elf_find_section(file, ".debug_info") ||
                    bytes_contain(elf_symbols_of(file, SHT_DYNSYM).names, name) ||
                    bytes_contain(elf_symbols_of(file, SHT_SYMTAB).names, name));
}

static void search_module(struct global_search *s, struct module *module)
{
    s->module = module;
    if (module && s->found.count == 0)
        lookup_in_dwarf(s->space, module_dwarf(module), NULL, s->last != s->name, visit_entry, s);
}

static void search_symbols(struct global_search *s, struct module *module)
{
    struct symbol symbol;
    if (s->found.count || s->query->wants_type || s->query->file ||
        !module_symbol_named(module, s->name, &symbol))
        return;
    struct die die =
        symbol.type == STT_FUNC ? module_function_at(module, symbol.address) : s->declared;
    struct object object = {.space = s->space,
                            .type = type_of(symbol.type == STT_FUNC ? die : die_type(die)),
                            .memory = &s->space->memory,
                            .address = symbol.address};
    const struct thread_state *thread = s->query->frame ? s->query->frame->thread : NULL;
    if (symbol.type != STT_TLS ||
        thread_local_address(s->space, thread, module, symbol.address, &object.address))
        vector_push(
            s->space->arena, &s->found,
            (struct global){.name = s->name, .module = module, .die = die, .object = object});
}

size_t global_nearness(struct arena *arena, struct die entry, const struct source_call *call)
{
    static const char unnamed[] = "(anonymous namespace)::", lambda[] = "lambda in ";
    const char *function = call->function ?: "", *label = label_of_call(arena, call);
    if (text_starts_with(label, lambda))
        function = label + strlen(lambda);
    const char *scope = name_in_scope_of(arena, entry, "");
    size_t length = strlen(scope) - (text_ends_with(scope, unnamed) ? strlen(unnamed) : 0);
    return strncmp(function, scope, length) == 0 ? length + 1 : 0;
}

struct scope_search {
    struct arena *arena;
    const struct global_query *query;
    const char *name;
    size_t nearness;
};

static bool seek_nearest(void *context, struct die entry)
{
    struct scope_search *s = context;
    bool is_variable = die_tag(entry) == DW_TAG_variable ||
                       (die_tag(entry) == DW_TAG_member && type_is_declaration(entry));
    size_t nearness = is_variable && text_equal(die_name(entry), s->query->name)
                          ? global_nearness(s->arena, entry, s->query->call)
                          : 0;
    if (nearness > s->nearness) {
        s->nearness = nearness;
        s->name = name_in_scope_of(s->arena, entry, s->query->name);
    }
    return false;
}

// Within `app::run`, `depth` is `app::depth` if its unit has one.
static const char *name_in_call(struct space *space, const struct global_query *query)
{
    const struct source_call *call = query->call;
    struct scope_search s = {
        .arena = space->arena, .query = query, .name = query->name, .nearness = 1};
    struct dwarf_unit *unit =
        call && call->scope_count ? die_declaration(call->scopes[0]).unit : NULL;
    if (unit && unit->language != LANGUAGE_C && unit->language != LANGUAGE_GO && !query->file &&
        !strchr(query->name, ':'))
        lookup_in_unit(space, unit, true, seek_nearest, &s);
    return s.name;
}

globals globals_find(struct space *space, const struct global_query *query)
{
    lookup_without_limit(space);
    bool is_rooted = text_starts_with(query->name, "::");
    const char *name = name_in_call(space, query) + 2 * is_rooted;
    struct global_search s = {.space = space,
                              .query = query,
                              .name = name,
                              .last = name_last_part(name),
                              .is_rooted = is_rooted};
    const struct place *place = query->frame ? query->frame->place : NULL;
    if (place && die_exists(place->function)) {
        s.module = place->module;
        lookup_in_unit(space, die_declaration(place->function).unit, s.last != s.name, visit_entry,
                       &s);
        search_module(&s, place->module);
    }
    if (!place || place->module != space->program || !die_exists(place->function))
        search_module(&s, space->program);
    vector_for_each (module, &space->modules)
        if (s.found.count == 0 && *module != space->program &&
            (!place || *module != place->module) && may_define(*module, s.last))
            search_module(&s, *module);
    vector_for_each (module, &space->modules)
        if (s.found.count == 0 && (*module == space->program || may_define(*module, s.last)))
            search_symbols(&s, *module);
    return s.found;
}

struct object global_at(struct space *space, uint64_t address, const char **name, uint64_t *start)
{
    struct module *module = space_module_at(space, address);
    struct symbol symbol;
    *name = NULL;
    if (!module || !module_symbol_at(module, address, &symbol) || symbol.type != STT_OBJECT)
        return (struct object){0};
    *name = name_of_symbol(space->arena, symbol.name);
    *start = symbol.address;
    struct dwarf *dwarf = module_dwarf(module);
    const struct die *die =
        dwarf && dwarf->sections[DEBUG_INFO].whole.size <= MAX_DEBUG_INFO
            ? map_get(module_variables(module), symbol.address - module->debug_bias)
            : NULL;
    if (!die || !die_name(*die))
        return (struct object){0};
    *name = name_in_scope_of(space->arena, *die, die_name(*die));
    *name +=
        text_starts_with(*name, "(anonymous namespace)::") ? strlen("(anonymous namespace)::") : 0;
    return global_object(space, module, NULL, *die);
}
