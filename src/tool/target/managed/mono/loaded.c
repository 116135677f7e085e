#include "tool/target/managed/mono/loaded.h"

#include "engine/base/text.h"
#include "tool/support/must.h"

static const struct type *loaded_type(struct mono *mono, uint64_t type);

static struct assembly *assembly_of_class(struct mono *mono, uint64_t class)
{
    return assembly_of(mono, mono_word(mono, class + mono->layout.class_image));
}

static const char *class_name(struct mono *mono, uint64_t class)
{
    const struct mono_layout *layout = &mono->layout;
    const struct assembly *assembly = assembly_of_class(mono, class);
    uint64_t outer = mono_word(mono, class + layout->class_outer);
    if (!assembly || !type_budget_spend(mono))
        return NULL;
    const char *holder =
        outer ? class_name(mono, outer)
              : assembly_string(mono, assembly, mono_word(mono, class + layout->class_namespace));
    return type_qualify(
        mono, holder, outer != 0,
        assembly_string(mono, assembly, mono_word(mono, class + layout->class_name)));
}

static const struct type *definition(struct mono *mono, enum element element, uint64_t class)
{
    struct assembly *assembly = assembly_of_class(mono, class);
    uint32_t token = mono_uint(mono, class + mono->layout.class_token, 4);
    return assembly ? type_new(mono, (struct type){.element = element,
                                                   .name = class_name(mono, class),
                                                   .assembly = assembly,
                                                   .row = token_row(token)})
                    : NULL;
}

// Takes a MonoGenericInst. Empty if any part of it is damaged.
static types instantiation(struct mono *mono, uint64_t instance)
{
    enum { COUNT_MASK = 0x3fffff };
    types arguments = {0};
    for (uint64_t i = 0, count = mono_uint(mono, instance + 4, 4) & COUNT_MASK; i < count; i++) {
        const struct type *type = loaded_type(mono, mono_word(mono, instance + 8 + i * mono->word));
        if (!type)
            return (types){0};
        must_push(mono->arena, &arguments, type);
    }
    return arguments;
}

static const struct type *loaded_type(struct mono *mono, uint64_t type)
{
    uint64_t data = mono_word(mono, type);
    unsigned element = mono_uint(mono, type + mono->word + 2, 1);
    if (!type_budget_spend(mono))
        return NULL;
    switch (element) {
    case ELEMENT_VALUE:
    case ELEMENT_CLASS:
        return definition(mono, element, data);
    case ELEMENT_INSTANCE: {
        const struct type *generic = loaded_class(mono, mono_word(mono, data));
        return type_instance(mono, generic,
                             instantiation(mono, mono_word(mono, data + mono->word)));
    }
    case ELEMENT_VECTOR:
        return type_around(mono, element, loaded_class(mono, data), 1);
    case ELEMENT_ARRAY:
        return type_around(mono, element, loaded_class(mono, mono_word(mono, data)),
                           mono_uint(mono, data + mono->word, 1));
    case ELEMENT_POINTER:
        return type_around(mono, element, loaded_type(mono, data), 0);
    case ELEMENT_CLASS_PARAMETER:
    case ELEMENT_METHOD_PARAMETER:
        return type_shared(mono, loaded_type(mono, mono_word(mono, data + 2 * mono->word)));
    default:
        return type_built_in(element);
    }
}

const struct type *loaded_class(struct mono *mono, uint64_t class)
{
    return assembly_of_class(mono, class) ? loaded_type(mono, class + mono->layout.class_type)
                                          : NULL;
}

bool loaded_method(struct mono *mono, uint64_t method, struct method *out)
{
    enum { WRAPPER_SHIFT = 2, IS_INFLATED = 1 << 12 };
    const struct mono_layout *layout = &mono->layout;
    uint64_t class = mono_word(mono, method + layout->method_class);
    uint32_t token = mono_uint(mono, method + layout->method_token, 4);
    unsigned flags = mono_uint(mono, method + layout->method_flags, 2);
    unsigned wrapper = (flags >> WRAPPER_SHIFT) % WRAPPER_KINDS;
    *out = (struct method){loaded_class(mono, class), .assembly = assembly_of_class(mono, class)};
    if (!out->owner)
        return false;
    out->name = assembly_string(mono, out->assembly, mono_word(mono, method + layout->method_name));
    if (wrapper)
        out->wrapper = mono->wrapper_kinds[wrapper] ? mono->wrapper_kinds[wrapper] : "unknown";
    else if (token >> 24 == TABLE_METHOD)
        out->row = token_row(token);
    if (flags & IS_INFLATED)
        out->arguments =
            instantiation(mono, mono_word(mono, method + layout->method_context + mono->word));

    // Where there is metadata, it bears the name out.
    if (out->row && out->assembly->bytes.size)
        return text_equal(out->name,
                          metadata_string(&out->assembly->metadata, METHOD_NAME, out->row));
    return out->name || !out->assembly->bytes.size;
}
