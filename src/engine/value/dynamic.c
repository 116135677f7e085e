#include "engine/value/dynamic.h"

#include "engine/base/text.h"
#include "engine/dwarf/type.h"
#include "engine/module/names.h"
#include "engine/value/lookup.h"

enum { NAME_LIMIT = 4096, SEARCHED_SLOTS = 24, MAX_BASE_VISITS = 64, MAX_SCOPE_DEPTH = 32 };

static const char *type_info_name(struct space *space, uint64_t type_info)
{
    uint64_t address;
    return space_module_at(space, type_info) &&
                   space_read_word(space, type_info + space->arch->word_size, &address)
               ? memory_read_string(&space->memory, space->arena, address, NAME_LIMIT)
               : NULL;
}

// A type_info is itself an object of one of a few classes, which tells it from any other word.
static const char *name_by_rtti(struct space *space, uint64_t vtable)
{
    uint64_t word = space->arch->word_size, type_info, its_vtable, its_type_info;
    bool is_one = space_read_word(space, vtable - word, &type_info) &&
                  space_module_at(space, type_info) &&
                  space_read_word(space, type_info, &its_vtable) &&
                  space_read_word(space, its_vtable - word, &its_type_info) &&
                  text_ends_with(type_info_name(space, its_type_info), "class_type_infoE");
    const char *mangled = is_one ? type_info_name(space, type_info) : NULL;
    return mangled && *mangled ? name_of_mangled_type(space->arena, mangled) : NULL;
}

// For a program without RTTI, or a core whose C++ library is not at hand.
static const char *name_by_symbol(struct space *space, struct module *module, uint64_t vtable)
{
    uint64_t word = space->arch->word_size;
    struct symbol symbol;
    if (!module_symbol_at(module, vtable - 1, &symbol) || !text_starts_with(symbol.name, "_ZTV") ||
        vtable - symbol.address < 2 * word)
        return NULL;
    const char *name = name_of_symbol(space->arena, symbol.name);
    return text_starts_with(name, "vtable for ") ? name + strlen("vtable for ") : NULL;
}

static struct vtable_class *class_at(struct space *space, uint64_t vtable)
{
    enum { LARGEST_OBJECT = 1 << 30 };
    uint64_t word = space->arch->word_size, offset;
    struct module *module = vtable % word ? NULL : space_module_at(space, vtable);
    struct vtable_class *class = module ? map_get(&space->vtables, vtable) : NULL;
    if (module && !class && (class = arena_new(space->arena, struct vtable_class)) &&
        map_put(space->arena, &space->vtables, vtable, class) &&
        space_read_word(space, vtable - 2 * word, &offset)) {
        class->offset_to_top = sign_extend(offset, word);
        if (class->offset_to_top <= 0 && class->offset_to_top > -LARGEST_OBJECT)
            class->name = name_by_rtti(space, vtable) ?: name_by_symbol(space, module, vtable);
    }
    return class && class->name ? class : NULL;
}

const struct vtable_class *vtable_class_at(struct space *space, uint64_t vtable_pointer)
{
    return class_at(space, vtable_pointer);
}

struct die class_of_method_at(struct space *space, uint64_t address)
{
    struct module *module = space_module_at(space, address);
    struct die method = module ? module_function_at(module, address) : (struct die){0};
    struct die scopes[MAX_SCOPE_DEPTH];
    size_t count =
        die_exists(method) ? die_ancestors(die_declaration(method), scopes, COUNT(scopes)) : 0;
    struct die class = count ? type_resolve(scopes[count - 1]) : (struct die){0};
    return type_is_record(class) ? type_definition(space, class) : (struct die){0};
}

// The compiler and the demangler spell a template differently, so a method is the surer way to its
// class. A library that is on no stack and has its debug info elsewhere is not opened for this.
static struct die find_class(struct space *space, const char *name, uint64_t vtable)
{
    uint64_t word = space->arch->word_size, address;
    size_t length = strlen(name);
    struct module *module = space_module_at(space, vtable);
    const struct elf *file = module_file(module);
    if (!module->places.count && space->search_limit != UINT64_MAX &&
        !(file && elf_find_section(file, ".debug_info")))
        return (struct die){0};
    for (int i = 0; i < SEARCHED_SLOTS && space_read_word(space, vtable + i * word, &address);
         i++) {
        struct symbol symbol;
        if (space_module_at(space, address) != module ||
            !module_symbol_at(module, address, &symbol) || symbol.address != address)
            continue;
        const char *method = name_of_symbol(space->arena, symbol.name);
        if (strncmp(method, name, length) != 0 || !text_starts_with(method + length, "::") ||
            strstr(method + length + 2, "::"))
            continue;
        // The linker may have merged it with another class's.
        struct die class = class_of_method_at(space, address);
        const char *own = die_name(class), *wanted = name_last_part(name);
        if (own && strncmp(own, wanted, strcspn(wanted, "<[")) == 0)
            return class;
    }
    struct dwarf *dwarf = module_dwarf(module);
    return lookup_definition(space, dwarf ? dwarf_next_unit(dwarf, NULL) : NULL, name);
}

static bool is_polymorphic(struct space *space, struct die type, int *budget)
{
    type = type_definition(space, type);
    const struct dwarf_record *record = dwarf_record_of(type);
    bool found = record->has_vtable_pointer || type_is_declaration(type);
    vector_for_each (member, &record->members)
        found = found || (member->is_base && --*budget > 0 &&
                          is_polymorphic(space, type_resolve(member->type), budget));
    return found;
}

struct object object_dynamic(struct object object, const char **name)
{
    struct space *space = object.space;
    uint64_t vtable;
    struct vtable_class *class = NULL;
    if (name)
        *name = NULL;
    if (object.language != LANGUAGE_CPP || !object_has_address(object) ||
        object_kind(object) != TYPE_RECORD || !space_read_word(space, object.address, &vtable) ||
        !space_module_at(space, vtable) ||
        !is_polymorphic(space, object.type.die, &(int){MAX_BASE_VISITS}) ||
        !(class = class_at(space, vtable)))
        return object;
    const char *own = die_name(object.type.die);
    if (own && text_equal(name_in_scope_of(space->arena, object.type.die, own), class->name))
        return object;
    uint64_t top = object.address + (uint64_t) class->offset_to_top;
    if (!class->sought_type && space_read_word(space, top, &vtable) && class_at(space, vtable))
        class->type = find_class(space, class->name, vtable);
    class->sought_type = true;
    if (name && !(own && text_equal(die_name(class->type), own)))
        *name = class->name;
    return die_exists(class->type) ? object_at(object, type_of(class->type), top) : object;
}
