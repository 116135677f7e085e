#include "engine/value/types.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/dwarf/type.h"
#include "engine/module/names.h"
#include "engine/value/lookup.h"

enum { MAX_SCOPE_DEPTH = 16, MAX_TYPE_VISITS = 512, MAX_NAME_DEPTH = 16 };

struct value_type type_of(struct die declared)
{
    return (struct value_type){.declared = declared, .die = type_resolve(declared)};
}

enum type_kind type_kind(struct value_type type)
{
    if (type.length || type.pointers)
        return type.length ? TYPE_ARRAY : TYPE_POINTER;
    unsigned encoding;
    switch (die_tag(type.die)) {
    case 0:
    case DW_TAG_base_type:
        encoding = type_encoding(type);
        return !die_exists(type.die) && !type.size                            ? TYPE_VOID
               : encoding == DW_ATE_float || encoding == DW_ATE_complex_float ? TYPE_FLOAT
                                                                              : TYPE_INTEGER;
    case DW_TAG_enumeration_type:
        return TYPE_INTEGER;
    case DW_TAG_pointer_type:
    case DW_TAG_unspecified_type: // nullptr_t
        return TYPE_POINTER;
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        return TYPE_REFERENCE;
    case DW_TAG_array_type:
        return TYPE_ARRAY;
    case DW_TAG_subroutine_type:
    case DW_TAG_subprogram:
        return TYPE_FUNCTION;
    default:
        return type_is_record(type.die) ? TYPE_RECORD : TYPE_OTHER;
    }
}

unsigned type_encoding(struct value_type type)
{
    if (type.pointers || !die_exists(type.die))
        return type.pointers ? 0 : type.encoding;
    struct attribute own = die_attribute(type.die, DW_AT_encoding);
    if (!own.form && die_tag(type.die) == DW_TAG_enumeration_type)
        own = die_attribute(type_resolve(die_type(type.die)), DW_AT_encoding);
    return (unsigned)own.number;
}

bool type_is_signed(struct value_type type)
{
    unsigned encoding = type_encoding(type);
    return encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
}

bool type_is_byte_character(struct value_type type)
{
    return type_kind(type) == TYPE_INTEGER &&
           (type_is_character(type.die) || type.encoding == DW_ATE_signed_char ||
            type.encoding == DW_ATE_unsigned_char);
}

static struct die dimension_at(struct die array, size_t index)
{
    die_for_each_child (subrange, array)
        if (index-- == 0)
            return subrange;
    return (struct die){0};
}

struct value_type type_inside(struct value_type type)
{
    if (type.length || type.pointers) {
        type.pointers -= !type.length;
        type.length = 0;
        return type;
    }
    if (die_tag(type.die) == DW_TAG_array_type && type.dimensions < UINT8_MAX &&
        die_exists(dimension_at(type.die, ++type.dimensions)))
        return type;
    return type_of(die_type(type.die));
}

bool type_array_length(struct value_type array, uint64_t *out)
{
    if ((*out = array.length))
        return true;
    // Fortran's last index is the outermost.
    size_t rank = 0;
    die_for_each_child (subrange, array.die)
        rank++;
    bool is_reversed = rank && array.die.unit->language == LANGUAGE_FORTRAN;
    struct die subrange =
        dimension_at(array.die, is_reversed ? rank - 1 - array.dimensions : array.dimensions);
    return die_exists(subrange) && subrange_count(subrange, out);
}

// Clang leaves std::string to its library's debug info, which is seldom there. The ABI fixes it.
static uint64_t size_of_declared(const struct space *space, struct die type)
{
    if (!type_is_named(type, "basic_string") || !type_is_standard(type))
        return 0;
    uint64_t words = type_is_in_namespace(type, "__cxx11", false) ? 2
                     : type_is_in_namespace(type, "__1", false)   ? 3
                                                                  : 1;
    return words * space->arch->word_size + (words == 2 ? 16 : 0);
}

uint64_t value_type_size(struct space *space, struct value_type type)
{
    uint64_t count = 1, length;
    for (int i = 0; type_kind(type) == TYPE_ARRAY; i++, type = type_inside(type))
        count *= i < MAX_NAME_DEPTH && type_array_length(type, &length) ? length : 0;
    if (type.pointers || !die_exists(type.die) || count == 0)
        return count * (type.pointers ? space->arch->word_size : type.size);
    if (!type_is_record(type.die) || !type_is_declaration(type.die))
        return count * type_size(type.die);
    return count *
           (size_of_declared(space, type.die) ?: type_size(type_definition(space, type.die)));
}

static uint64_t alignment_of(struct space *space, struct value_type type, int *budget)
{
    uint64_t word = space->arch->word_size, most = 1;
    uint64_t stated = max_u64(die_attribute(type.declared, DW_AT_alignment).number,
                              die_attribute(type.die, DW_AT_alignment).number);
    enum type_kind kind = type_kind(type);
    if (--*budget < 0 || (stated && !type.pointers))
        return max_u64(stated, 1);
    if (kind == TYPE_ARRAY)
        return alignment_of(space, type_inside(type), budget);
    uint64_t size = value_type_size(space, type);
    if (kind != TYPE_RECORD) {
        size /= type_encoding(type) == DW_ATE_complex_float ? 2 : 1;
        return kind == TYPE_OTHER ? word : max_u64(word == 4 ? min_u64(size, 4) : size, 1);
    }
    struct die definition = type_definition(space, type.die);
    const struct dwarf_record *record = dwarf_record_of(definition);
    if (record->has_vtable_pointer || type_is_declaration(definition))
        most = word;
    vector_for_each (member, &record->members) {
        uint64_t own = max_u64(die_attribute(member->die, DW_AT_alignment).number,
                               alignment_of(space, type_of(member->type), budget));
        if (!member->bit_size && !member->is_virtual && member->offset % own)
            return 1; // it is packed
        most = max_u64(most, own);
    }
    return size % most ? 1 : most;
}

uint64_t type_alignment(struct space *space, struct value_type type)
{
    uint64_t alignment = alignment_of(space, type, &(int){MAX_TYPE_VISITS});
    return alignment & -alignment;
}

static bool is_empty(struct space *space, struct value_type type, int *budget)
{
    uint64_t size = value_type_size(space, type);
    if (type_kind(type) != TYPE_RECORD)
        return size == 0;
    struct die definition = type_definition(space, type.die);
    const struct dwarf_record *record = dwarf_record_of(definition);
    if (type_is_declaration(definition))
        return type_is_named(definition, "allocator default_delete less hash equal_to");
    bool has_data = size > 1 || die_exists(record->variant_part) || --*budget < 0;
    vector_for_each (member, &record->members)
        has_data = has_data || !is_empty(space, type_of(member->type), budget);
    return size == 0 || !has_data;
}

bool type_is_empty(struct space *space, struct value_type type)
{
    return is_empty(space, type, &(int){MAX_TYPE_VISITS});
}

struct die type_definition(struct space *space, struct die resolved)
{
    // Rust declares only what its standard library, built with little debug info, never defines.
    if (!type_is_declaration(resolved) || resolved.unit->language == LANGUAGE_RUST)
        return resolved;
    struct die *kept = map_get(&space->types, (uintptr_t)resolved.start);
    if (kept)
        return *kept;
    const char *name = die_name(resolved);
    struct die found = {0};
    if (name && !size_of_declared(space, resolved))
        found =
            lookup_definition(space, resolved.unit, name_in_scope_of(space->arena, resolved, name));
    return *lookup_remember(space, &space->types, (uintptr_t)resolved.start,
                            die_exists(found) ? found : resolved);
}

bool type_is_named(struct die resolved, const char *names)
{
    const char *name = die_name(resolved);
    size_t length = name ? strcspn(name, "<(") : 0;
    for (size_t size; length && *names; names += size + (names[size] == ' '))
        if ((size = strcspn(names, " ")) == length && memcmp(names, name, length) == 0)
            return true;
    return false;
}

bool type_is_in_namespace(struct die resolved, const char *name, bool outermost)
{
    struct die scopes[MAX_SCOPE_DEPTH];
    size_t count =
        die_exists(resolved) ? die_ancestors(die_declaration(resolved), scopes, COUNT(scopes)) : 0;
    for (size_t i = 0; i < (outermost ? min_u64(count, 1) : count); i++)
        if (die_tag(scopes[i]) == DW_TAG_namespace &&
            word_is_listed(die_name(scopes[i]) ?: "?", name))
            return true;
    return false;
}

bool type_is_standard(struct die resolved)
{
    return die_exists(resolved) && type_is_in_namespace(resolved,
                                                        resolved.unit->language == LANGUAGE_RUST
                                                            ? "std core alloc hashbrown"
                                                            : "std __gnu_cxx __gnu_debug",
                                                        true);
}

bool type_is_lambda(struct die resolved)
{
    const char *name = die_name(resolved);
    return (!name || text_starts_with(name, "<lambda") || text_starts_with(name, "._anon_")) &&
           dwarf_record_of(resolved)->has_call_operator;
}

static const char *built_in_name(struct value_type type)
{
    static const char *const names[2][4] = {
        {"unsigned char", "unsigned short", "unsigned int", "unsigned long"},
        {"char", "short", "int", "long"}};
    if (type.size == 0 || type.encoding == DW_ATE_boolean)
        return type.size ? "bool" : "void";
    if (type.encoding == DW_ATE_float)
        return type.size == 4 ? "float" : "double";
    return names[type_is_signed(type)][__builtin_ctz(type.size) & 3];
}

static const char *spell(struct arena *arena, struct value_type type, int depth)
{
    unsigned tag = die_tag(type.declared);
    const char *name = type.dimensions ? NULL : die_name(type.declared);
    uint64_t length;
    if (depth > MAX_NAME_DEPTH)
        return "?";
    if (type.length)
        return arena_printf(arena, "%s [%u]", spell(arena, type_inside(type), depth + 1),
                            type.length);
    if (type.pointers || (!name && type_is_pointer(type.declared))) {
        const char *target = spell(arena, type_inside(type), depth + 1);
        return arena_printf(arena, "%s%s%s", target, text_ends_with(target, "*") ? "" : " ",
                            type_kind(type) == TYPE_POINTER ? "*"
                            : tag == DW_TAG_reference_type  ? "&"
                                                            : "&&");
    }
    if (!tag || tag == DW_TAG_subprogram)
        return tag ? "function" : built_in_name(type);
    if (name) {
        bool is_tagged = type.declared.unit->language == LANGUAGE_C && tag != DW_TAG_typedef &&
                         tag != DW_TAG_base_type;
        return !is_tagged                       ? name_in_scope_of(arena, type.declared, name)
               : tag == DW_TAG_enumeration_type ? arena_printf(arena, "enum %s", name)
               : tag == DW_TAG_union_type       ? arena_printf(arena, "union %s", name)
                                                : arena_printf(arena, "struct %s", name);
    }
    if (type_kind(type) == TYPE_ARRAY && (type.dimensions || tag == DW_TAG_array_type)) {
        struct writer bounds = writer_to_arena(arena);
        for (; type_kind(type) == TYPE_ARRAY && depth++ < MAX_NAME_DEPTH; type = type_inside(type))
            if (type_array_length(type, &length))
                writer_printf(&bounds, "[%lu]", length);
            else
                writer_puts(&bounds, "[]");
        return arena_printf(arena, "%s %s", spell(arena, type, depth), writer_text(&bounds));
    }
    if (type_is_record(type.declared) || tag == DW_TAG_enumeration_type)
        return type_is_lambda(type.declared) ? "lambda" : "(anonymous)";
    struct value_type inner = type_of(die_type(type.declared));
    name = spell(arena, inner, depth + 1);
    if (tag == DW_TAG_subroutine_type)
        return arena_printf(arena, "%s (...)", name);
    if (tag != DW_TAG_const_type || type_kind(inner) == TYPE_ARRAY)
        return name;
    return arena_printf(arena, text_ends_with(name, "*") ? "%sconst" : "const %s", name);
}

const char *type_name(struct arena *arena, struct value_type type)
{
    return spell(arena, type, 0);
}
