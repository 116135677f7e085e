#include "tool/target/managed/mono/signature.h"

#include "engine/base/text.h"
#include "tool/support/must.h"

enum { HAS_THIS = 0x20, IS_GENERIC = 0x10 };

struct signature_reader {
    struct mono *mono;
    struct assembly *assembly;
    struct cursor c;
    types class_arguments, method_arguments;
};

static const struct type *read_type(struct signature_reader *r);

static uint32_t token_of_coded_type(uint32_t coded)
{
    static const uint32_t tables[] = {TABLE_TYPE_DEF, TABLE_TYPE_REF, TABLE_TYPE_SPEC, 0};
    return tables[coded & 3] << 24 | token_row(coded >> 2);
}

static const char *definition_name(struct mono *mono, const struct metadata *md, uint32_t row)
{
    uint32_t nesting = metadata_row_with(md, NESTED_CLASS_INNER, row);
    if (nesting && !type_budget_spend(mono))
        return NULL;
    const char *holder =
        nesting ? definition_name(mono, md, metadata_cell(md, NESTED_CLASS_OUTER, nesting))
                : metadata_string(md, TYPE_DEF_NAMESPACE, row);
    return type_qualify(mono, holder, nesting != 0, metadata_string(md, TYPE_DEF_NAME, row));
}

static bool extends_system(const struct metadata *md, uint32_t row, const char *name)
{
    uint32_t base = token_of_coded_type(metadata_cell(md, TYPE_DEF_EXTENDS, row));
    bool is_ours = base >> 24 == TABLE_TYPE_DEF;
    return (is_ours || base >> 24 == TABLE_TYPE_REF) &&
           text_equal(metadata_string(md, is_ours ? TYPE_DEF_NAME : TYPE_REF_NAME, token_row(base)),
                      name) &&
           text_equal(metadata_string(md, is_ours ? TYPE_DEF_NAMESPACE : TYPE_REF_NAMESPACE,
                                      token_row(base)),
                      "System");
}

bool type_is_enum(const struct type *type)
{
    return type->assembly && extends_system(&type->assembly->metadata, type->row, "Enum");
}

static const struct type *defined_type(struct mono *mono, struct assembly *assembly, uint32_t row)
{
    const struct metadata *md = &assembly->metadata;
    const char *name = definition_name(mono, md, row);
    bool is_corlib = md->tables[TABLE_TYPE_REF].count == 0;
    if (is_corlib && type_built_in_named(name))
        return type_built_in_named(name);
    bool is_value = extends_system(md, row, "Enum") ||
                    (extends_system(md, row, "ValueType") && !text_equal(name, "System.Enum"));
    return type_new(mono, (struct type){.element = is_value ? ELEMENT_VALUE : ELEMENT_CLASS,
                                        .name = name,
                                        .assembly = assembly,
                                        .row = row});
}

static uint32_t find_definition(struct mono *mono, const struct metadata *md, const char *simple,
                                const char *qualified)
{
    for (uint32_t row = 1; row <= md->tables[TABLE_TYPE_DEF].count; row++)
        if (text_equal(metadata_string(md, TYPE_DEF_NAME, row), simple) &&
            text_equal(definition_name(mono, md, row), qualified))
            return row;
    return 0;
}

static const struct type *resolve_reference(struct mono *mono, struct assembly *assembly,
                                            uint32_t row)
{
    enum { IN_ASSEMBLY = 2, IN_TYPE = 3 };
    const struct metadata *md = &assembly->metadata;
    uint32_t scope = metadata_cell(md, TYPE_REF_SCOPE, row);
    const char *holder = metadata_string(md, TYPE_REF_NAMESPACE, row);
    const char *simple = metadata_string(md, TYPE_REF_NAME, row);
    struct assembly *home = assembly;
    if (scope % 4 == IN_TYPE) {
        const struct type *outer =
            declared_type(mono, assembly, TABLE_TYPE_REF << 24 | token_row(scope / 4));
        holder = outer ? outer->name : NULL;
        home = outer ? outer->assembly : NULL;
    } else if (scope % 4 == IN_ASSEMBLY) {
        home = assembly_named(mono, metadata_string(md, ASSEMBLY_REF_NAME, scope / 4), NULL);
    }
    const char *name = type_qualify(mono, holder, scope % 4 == IN_TYPE, simple);
    uint32_t found = home ? find_definition(mono, &home->metadata, simple, name) : 0;
    // Facades such as netstandard forward most of their types there.
    if (!found && (home = assembly_named(mono, "mscorlib", NULL)))
        found = find_definition(mono, &home->metadata, simple, name);
    return found ? defined_type(mono, home, found)
                 : type_new(mono, (struct type){ELEMENT_CLASS, name});
}

const struct type *declared_type(struct mono *mono, struct assembly *assembly, uint32_t token)
{
    const struct type *type = assembly ? map_get(&assembly->types, token) : NULL;
    if (type || !assembly || !type_budget_spend(mono))
        return type;
    if (token >> 24 == TABLE_TYPE_SPEC)
        return read_type(&(struct signature_reader){
            .mono = mono,
            .assembly = assembly,
            .c = metadata_blob(&assembly->metadata, TYPE_SPEC_SIGNATURE, token_row(token))});
    if (token >> 24 == TABLE_TYPE_DEF)
        type = defined_type(mono, assembly, token_row(token));
    else if (token >> 24 == TABLE_TYPE_REF)
        type = resolve_reference(mono, assembly, token_row(token));
    if (type && type->name)
        must(map_put(mono->arena, &assembly->types, token, (void *)type));
    return type;
}

static types read_types(struct signature_reader *r, uint32_t count)
{
    types list = {0};
    while (list.count < count && !r->c.failed) {
        const struct type *type = read_type(r);
        if (!type)
            cursor_fail(&r->c);
        must_push(r->mono->arena, &list, type);
    }
    return r->c.failed ? (types){0} : list;
}

static bool read_signature(struct signature_reader *r, struct signature *out)
{
    unsigned convention = cursor_u8(&r->c);
    uint32_t generic_count = convention & IS_GENERIC ? cursor_packed(&r->c) : 0;
    uint32_t count = cursor_packed(&r->c);
    *out = (struct signature){
        .has_this = convention & HAS_THIS, .generic_count = generic_count, .result = read_type(r)};
    out->parameters = read_types(r, count);
    return out->result && !r->c.failed;
}

static const struct type *read_named_type(struct signature_reader *r, enum element element)
{
    const struct type *type =
        declared_type(r->mono, r->assembly, token_of_coded_type(cursor_packed(&r->c)));
    if (type && type->element == ELEMENT_CLASS && element == ELEMENT_VALUE) // it was not found
        return type_new(r->mono, (struct type){element, type->name});
    return type;
}

static const struct type *read_array(struct signature_reader *r)
{
    const struct type *inner = read_type(r);
    uint32_t rank = cursor_packed(&r->c);
    for (int list = 0; list < 2; list++) // of sizes, then of lower bounds
        for (uint32_t left = cursor_packed(&r->c); left && !r->c.failed; left--)
            cursor_packed(&r->c);
    return type_around(r->mono, ELEMENT_ARRAY, inner, rank);
}

static const struct type *read_type(struct signature_reader *r)
{
    unsigned element = cursor_u8(&r->c);
    switch (type_budget_spend(r->mono) ? element : 0) {
    case ELEMENT_REQUIRED_MODIFIER:
    case ELEMENT_OPTIONAL_MODIFIER:
        cursor_packed(&r->c);
        return read_type(r);
    case ELEMENT_VALUE:
    case ELEMENT_CLASS:
        return read_named_type(r, element);
    case ELEMENT_POINTER:
    case ELEMENT_BY_REFERENCE:
    case ELEMENT_VECTOR:
        return type_around(r->mono, element, read_type(r), 1);
    case ELEMENT_ARRAY:
        return read_array(r);
    case ELEMENT_INSTANCE: {
        const struct type *generic = read_type(r);
        return type_instance(r->mono, generic, read_types(r, cursor_packed(&r->c)));
    }
    case ELEMENT_CLASS_PARAMETER:
    case ELEMENT_METHOD_PARAMETER: {
        types given = element == ELEMENT_CLASS_PARAMETER ? r->class_arguments : r->method_arguments;
        uint32_t number = cursor_packed(&r->c);
        return number < given.count ? given.items[number]
                                    : type_new(r->mono, (struct type){element, .number = number});
    }
    case ELEMENT_FUNCTION_POINTER:
        return read_signature(r, &(struct signature){0}) ? type_built_in(ELEMENT_NATIVE_INT) : NULL;
    case 0:
        return NULL;
    default:
        return type_built_in(element);
    }
}

bool signature_of(struct mono *mono, const struct method *method, struct signature *out)
{
    struct signature_reader r = {
        .mono = mono,
        .assembly = method->assembly,
        .c = metadata_blob(&method->assembly->metadata, METHOD_SIGNATURE, method->row),
        .class_arguments = method->owner ? method->owner->arguments : (types){0},
        .method_arguments = method->arguments};
    return read_signature(&r, out);
}

const struct type *field_type(struct mono *mono, const struct type *owner, uint32_t field_row)
{
    struct signature_reader r = {
        .mono = mono,
        .assembly = owner->assembly,
        .c = metadata_blob(&owner->assembly->metadata, FIELD_SIGNATURE, field_row),
        .class_arguments = owner->arguments};
    cursor_u8(&r.c); // says that it is a field's
    return read_type(&r);
}

const char *parameter_name(const struct method *method, unsigned number)
{
    const struct metadata *md = &method->assembly->metadata;
    struct row_range rows = metadata_owned(md, METHOD_PARAMS, method->row, TABLE_PARAM);
    for (uint32_t row = rows.first; row < rows.end && row - rows.first <= number; row++)
        if (metadata_cell(md, PARAM_SEQUENCE, row) == number &&
            *metadata_string(md, PARAM_NAME, row))
            return metadata_string(md, PARAM_NAME, row);
    return NULL;
}

static bool same_type(const struct type *a, const struct type *b);

static bool same_types(const types *a, const types *b)
{
    for (size_t i = 0; i < a->count && i < b->count; i++)
        if (!same_type(a->items[i], b->items[i]))
            return false;
    return a->count == b->count;
}

static bool same_type(const struct type *a, const struct type *b)
{
    if (!a || !b)
        return a == b;
    return a->element == b->element && a->number == b->number &&
           (a->name == b->name || text_equal(a->name, b->name)) && same_type(a->inner, b->inner) &&
           same_types(&a->arguments, &b->arguments);
}

// Finds which of the owner's methods a MemberRef means, for the sake of its lines and arguments.
static void resolve_member(struct mono *mono, struct signature_reader reference,
                           struct method *method)
{
    struct assembly *home = method->owner->assembly;
    struct signature wanted, found;
    if (!home || !read_signature(&reference, &wanted))
        return;
    const struct metadata *md = &home->metadata;
    struct row_range rows = metadata_owned(md, TYPE_DEF_METHODS, method->owner->row, TABLE_METHOD);
    for (uint32_t row = rows.first; row < rows.end; row++) {
        if (text_equal(metadata_string(md, METHOD_NAME, row), method->name) &&
            signature_of(mono, &(struct method){.assembly = home, .row = row}, &found) &&
            found.generic_count == wanted.generic_count && same_type(found.result, wanted.result) &&
            same_types(&found.parameters, &wanted.parameters)) {
            method->assembly = home;
            method->row = row;
            return;
        }
    }
}

static bool referenced_method(struct mono *mono, struct assembly *assembly, uint32_t row,
                              struct method *out)
{
    static const uint32_t tables[8] = {TABLE_TYPE_DEF, TABLE_TYPE_REF, [4] = TABLE_TYPE_SPEC};
    const struct metadata *md = &assembly->metadata;
    uint32_t class = metadata_cell(md, MEMBER_REF_CLASS, row);
    *out = (struct method){
        declared_type(mono, assembly, tables[class % 8] << 24 | token_row(class / 8)),
        metadata_string(md, MEMBER_REF_NAME, row),
    };
    if (out->owner)
        resolve_member(mono,
                       (struct signature_reader){.mono = mono,
                                                 .assembly = assembly,
                                                 .c = metadata_blob(md, MEMBER_REF_SIGNATURE, row)},
                       out);
    return out->owner != NULL;
}

bool declared_method(struct mono *mono, struct assembly *assembly, uint32_t token,
                     struct method *out)
{
    if (!assembly)
        return false;
    const struct metadata *md = &assembly->metadata;
    uint32_t row = token_row(token);
    if (token >> 24 == TABLE_MEMBER_REF)
        return referenced_method(mono, assembly, row, out);
    if (token >> 24 == TABLE_METHOD_SPEC) {
        uint32_t coded = metadata_cell(md, METHOD_SPEC_METHOD, row);
        uint32_t table = coded & 1 ? TABLE_MEMBER_REF : TABLE_METHOD;
        struct signature_reader r = {
            .mono = mono, .assembly = assembly, .c = metadata_blob(md, METHOD_SPEC_INSTANCE, row)};
        if (!declared_method(mono, assembly, table << 24 | token_row(coded >> 1), out))
            return false;
        cursor_u8(&r.c); // says that it is an instantiation
        out->arguments = read_types(&r, cursor_packed(&r.c));
        return !r.c.failed;
    }
    uint32_t owner = TABLE_TYPE_DEF << 24 | metadata_row_up_to(md, TYPE_DEF_METHODS, row);
    *out = (struct method){.owner = declared_type(mono, assembly, owner),
                           .name = metadata_string(md, METHOD_NAME, row),
                           .assembly = assembly,
                           .row = row};
    return token >> 24 == TABLE_METHOD && out->owner;
}
