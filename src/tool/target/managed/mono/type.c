#include "tool/target/managed/mono/type.h"

#include "engine/base/text.h"
#include "tool/support/must.h"

enum { TYPE_BUDGET = 1024, NAME_LIMIT = 4096, RANK_LIMIT = 32 };

static const struct {
    const char *keyword;
    struct type type;
} built_ins[] = {
#define BUILT_IN(element, keyword, name) [element] = {keyword, {element, "System." name}}
    BUILT_IN(ELEMENT_VOID, "void", "Void"),
    BUILT_IN(ELEMENT_BOOL, "bool", "Boolean"),
    BUILT_IN(ELEMENT_CHAR, "char", "Char"),
    BUILT_IN(ELEMENT_I1, "sbyte", "SByte"),
    BUILT_IN(ELEMENT_U1, "byte", "Byte"),
    BUILT_IN(ELEMENT_I2, "short", "Int16"),
    BUILT_IN(ELEMENT_U2, "ushort", "UInt16"),
    BUILT_IN(ELEMENT_I4, "int", "Int32"),
    BUILT_IN(ELEMENT_U4, "uint", "UInt32"),
    BUILT_IN(ELEMENT_I8, "long", "Int64"),
    BUILT_IN(ELEMENT_U8, "ulong", "UInt64"),
    BUILT_IN(ELEMENT_R4, "float", "Single"),
    BUILT_IN(ELEMENT_R8, "double", "Double"),
    BUILT_IN(ELEMENT_STRING, "string", "String"),
    BUILT_IN(ELEMENT_TYPED_REFERENCE, "typedbyref", "TypedReference"),
    BUILT_IN(ELEMENT_NATIVE_INT, "intptr", "IntPtr"),
    BUILT_IN(ELEMENT_NATIVE_UINT, "uintptr", "UIntPtr"),
    BUILT_IN(ELEMENT_OBJECT, "object", "Object"),
#undef BUILT_IN
};

void type_budget_renew(struct mono *mono)
{
    mono->type_budget = TYPE_BUDGET;
}

bool type_budget_spend(struct mono *mono)
{
    if (mono->type_budget == 0)
        return false;
    mono->type_budget--;
    return true;
}

const struct type *type_new(struct mono *mono, struct type type)
{
    return must(arena_copy(mono->arena, &type, sizeof type));
}

const struct type *type_around(struct mono *mono, enum element element, const struct type *inner,
                               unsigned number)
{
    return inner
               ? type_new(mono, (struct type){.element = element, .inner = inner, .number = number})
               : NULL;
}

const struct type *type_instance(struct mono *mono, const struct type *definition, types arguments)
{
    if (!definition || !arguments.count)
        return NULL;
    struct type instance = *definition;
    instance.arguments = arguments;
    return type_new(mono, instance);
}

const struct type *type_shared(struct mono *mono, const struct type *passed_as)
{
    bool is_reference = !passed_as || passed_as->element == ELEMENT_OBJECT;
    return type_new(
        mono, (struct type){ELEMENT_CLASS_PARAMETER, .inner = is_reference ? NULL : passed_as});
}

const struct type *type_built_in(unsigned element)
{
    return element < COUNT(built_ins) && built_ins[element].keyword ? &built_ins[element].type
                                                                    : NULL;
}

const struct type *type_built_in_named(const char *name)
{
    for (size_t i = 0; i < COUNT(built_ins); i++)
        if (text_equal(built_ins[i].type.name, name))
            return &built_ins[i].type;
    return NULL;
}

const char *type_qualify(struct mono *mono, const char *holder, bool is_nested, const char *name)
{
    if (!holder || !name || !*name || strlen(holder) + strlen(name) > NAME_LIMIT)
        return NULL;
    return *holder ? arena_printf(mono->arena, "%s%c%s", holder, is_nested ? '/' : '.', name)
                   : name;
}

bool type_is_parameter(const struct type *type)
{
    return type->element == ELEMENT_CLASS_PARAMETER || type->element == ELEMENT_METHOD_PARAMETER;
}

// Code that all reference types share has no arguments to tell.
static void write_arguments(struct writer *w, const types *arguments)
{
    bool tell = false;
    vector_for_each (argument, arguments)
        tell |= !type_is_parameter(*argument) || (*argument)->inner;
    for (size_t i = 0; tell && i < arguments->count; i++) {
        writer_puts(w, i ? "," : "<");
        type_write(w, arguments->items[i]);
    }
    writer_puts(w, tell ? ">" : "");
}

void type_write(struct writer *w, const struct type *type)
{
    if (type_built_in(type->element)) {
        writer_puts(w, built_ins[type->element].keyword);
    } else if (type_is_parameter(type)) {
        writer_puts(w, type->inner ? "T_" : "T_REF");
        if (type->inner)
            type_write(w, type->inner);
    } else if (type->element == ELEMENT_VECTOR || type->element == ELEMENT_ARRAY) {
        type_write(w, type->inner);
        writer_puts(w, "[");
        writer_repeat(w, ',', type->number ? min_u64(type->number, RANK_LIMIT) - 1 : 0);
        writer_puts(w, "]");
    } else if (type->inner) {
        type_write(w, type->inner);
        writer_puts(w, type->element == ELEMENT_POINTER ? "*" : "&");
    } else {
        writer_puts(w, type->name ? type->name : "?");
        write_arguments(w, &type->arguments);
    }
}

const char *method_full_name(struct arena *arena, const struct method *method)
{
    const struct type *owner = method->owner;
    bool is_named = method->name && *method->name && owner && (owner->name || owner->inner);
    struct writer w = writer_to_arena(arena);
    if (method->wrapper)
        writer_printf(&w, "(wrapper %s)%s", method->wrapper, method->name ? " " : "");
    else if (!is_named)
        return NULL;
    if (is_named && type_built_in(owner->element))
        writer_puts(&w, owner->name);
    else if (is_named)
        type_write(&w, owner);
    writer_printf(&w, "%s%s", is_named ? ":" : "", method->name ? method->name : "");
    write_arguments(&w, &method->arguments);
    return writer_text(&w);
}
