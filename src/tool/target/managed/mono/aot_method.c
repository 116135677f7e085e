// Which method an AOT image's code is. Most go by their rows; the instances of generic methods
// and the wrappers come after those, each with a reference in the image's own encoding.
#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/managed/mono/aot.h"
#include "tool/target/managed/mono/signature.h"

// Mono 6 shares instantiations through offsets. Versions between these two are not known.
enum { LAST_INLINE_VERSION = 146, FIRST_SHARING_VERSION = 171 };

struct aot_reader {
    struct mono *mono;
    const struct aot_image *image;
    struct cursor c;
};

static const struct type *read_class(struct aot_reader *r);
static bool read_method(struct aot_reader *r, struct method *out);

static bool is_inline(const struct aot_reader *r)
{
    return r->image->version <= LAST_INLINE_VERSION;
}

static struct aot_reader follow_offset(struct aot_reader *r)
{
    return (struct aot_reader){
        .mono = r->mono, .image = r->image, .c = cursor_at(r->image->blob, cursor_packed(&r->c))};
}

// The image's own assembly is number 0.
static struct assembly *referenced_assembly(const struct aot_reader *r, uint32_t number)
{
    enum { FLAGS_AND_VERSION = 20 };
    struct bytes table = r->image->references;
    struct cursor c = cursor_over(table);
    if (number == 0)
        return r->image->assembly;
    for (uint32_t i = 0, count = cursor_u32(&c); i < count && !c.failed; i++) {
        const char *name = cursor_string(&c), *guid = cursor_string(&c);
        if (i == number)
            return assembly_named(r->mono, name, guid);
        cursor_string(&c); // the culture
        cursor_string(&c); // the key
        size_t used = table.size - cursor_left(&c);
        cursor_take(&c, align_up(used, 8) - used + FLAGS_AND_VERSION);
    }
    return NULL;
}

static types read_classes(struct aot_reader *r, uint32_t count)
{
    types list = {0};
    while (list.count < count && !r->c.failed) {
        const struct type *type = read_class(r);
        if (!type)
            cursor_fail(&r->c);
        must_push(r->mono->arena, &list, type);
    }
    return r->c.failed ? (types){0} : list;
}

static types read_instantiation(struct aot_reader *r)
{
    struct aot_reader shared = is_inline(r) ? *r : follow_offset(r),
                      *from = is_inline(r) ? r : &shared;
    types arguments = read_classes(from, cursor_packed(&from->c));
    if (!arguments.count)
        cursor_fail(&r->c);
    return arguments;
}

static const struct type *read_type(struct aot_reader *r)
{
    unsigned element = cursor_u8(&r->c);
    if (!type_budget_spend(r->mono))
        return NULL;
    if (element == ELEMENT_VALUE || element == ELEMENT_CLASS)
        return read_class(r);
    if (element == ELEMENT_POINTER)
        return type_around(r->mono, element, read_type(r), 0);
    if (element != ELEMENT_INSTANCE)
        return type_built_in(element);
    const struct type *generic = read_class(r);
    return type_instance(r->mono, generic, read_classes(r, cursor_packed(&r->c)));
}

static const struct type *read_parameter(struct aot_reader *r)
{
    const struct type *passed_as = NULL;
    if (cursor_packed(&r->c)) {
        passed_as = read_type(r);
        if (!passed_as || !read_class(r))
            return NULL;
    } else {
        cursor_packed(&r->c); // whether it is a class's or a method's
        cursor_packed(&r->c); // its position
        bool has_owner = cursor_packed(&r->c);
        if (has_owner &&
            !(cursor_packed(&r->c) ? read_method(r, &(struct method){0}) : read_class(r) != NULL))
            return NULL;
    }
    return type_shared(r->mono, passed_as);
}

static const struct type *read_class(struct aot_reader *r)
{
    enum { OWN = 1, FOREIGN, SPECIFICATION, INSTANCE, PARAMETER, ARRAY, ELSEWHERE, POINTER };
    unsigned kind = type_budget_spend(r->mono) ? cursor_packed(&r->c) : 0;
    switch (kind) {
    case OWN:
    case FOREIGN: {
        uint32_t token = TABLE_TYPE_DEF << 24 | token_row(cursor_packed(&r->c));
        uint32_t assembly = kind == FOREIGN ? cursor_packed(&r->c) : 0;
        return declared_type(r->mono, referenced_assembly(r, assembly), token);
    }
    case SPECIFICATION:
        return declared_type(r->mono, r->image->assembly, cursor_packed(&r->c));
    case INSTANCE: {
        const struct type *generic = read_class(r);
        return type_instance(r->mono, generic, read_instantiation(r));
    }
    case PARAMETER:
        return read_parameter(r);
    case ARRAY: {
        uint32_t rank = cursor_packed(&r->c);
        return type_around(r->mono, rank == 1 ? ELEMENT_VECTOR : ELEMENT_ARRAY, read_class(r),
                           rank);
    }
    case ELSEWHERE: {
        struct aot_reader there = follow_offset(r);
        return read_class(&there);
    }
    case POINTER:
        return read_type(r);
    default:
        return NULL;
    }
}

// A wrapper of one method or one delegate takes its name. The others have just their kind.
static bool read_wrapper(struct aot_reader *r, struct method *out)
{
    enum { OF_RUNTIME_FUNCTION = 15 };
    static const char *const of_method[] = {"remoting-invoke-with-check", "synchronized",
                                            "native-to-managed", NULL};
    const char *kind = r->mono->wrapper_kinds[cursor_packed(&r->c) % WRAPPER_KINDS];
    struct method wrapped = {0};
    if (text_is_one_of(kind, of_method) ||
        (text_equal(kind, "managed-to-native") && cursor_packed(&r->c) != OF_RUNTIME_FUNCTION)) {
        if (!read_method(r, &wrapped))
            wrapped = (struct method){0};
    } else if (text_equal(kind, "delegate-invoke") && cursor_packed(&r->c)) {
        wrapped = (struct method){read_class(r), "Invoke"};
    }
    *out = (struct method){.owner = wrapped.owner,
                           .name = wrapped.name,
                           .wrapper = kind,
                           .arguments = wrapped.arguments};
    return kind != NULL;
}

static bool read_token(struct aot_reader *r, uint32_t table, struct method *out)
{
    struct assembly *assembly = referenced_assembly(r, cursor_packed(&r->c));
    uint32_t token = cursor_packed(&r->c);
    return declared_method(r->mono, assembly, table ? table << 24 | token_row(token) : token, out);
}

static bool read_instance(struct aot_reader *r, struct method *out)
{
    enum { OF_CLASS = 1, OF_METHOD = 2 };
    const struct type *owner = read_class(r);
    if (!owner || !read_token(r, TABLE_METHOD, out))
        return false;
    out->owner = owner;
    if (is_inline(r)) {
        read_classes(r, cursor_packed(&r->c));
        out->arguments = read_classes(r, cursor_packed(&r->c));
        return true;
    }
    uint32_t parts = cursor_packed(&r->c);
    if (parts & OF_CLASS)
        cursor_packed(&r->c); // the owner has it too
    if (parts & OF_METHOD)
        out->arguments = read_instantiation(r);
    return true;
}

static bool read_method(struct aot_reader *r, struct method *out)
{
    enum { FIRST_KIND = 240, FAR = 249, UNPATCHED = 251, WRAPPER, INSTANCE, BY_TOKEN, ELSEWHERE };
    uint32_t value = cursor_packed(&r->c), kind = value >> 24;
    if (r->c.failed || !type_budget_spend(r->mono))
        return false;
    switch (kind) {
    case FAR:
        return read_token(r, TABLE_METHOD, out);
    case UNPATCHED:
        return read_method(r, out);
    case WRAPPER:
        return read_wrapper(r, out);
    case INSTANCE:
        return read_instance(r, out);
    case BY_TOKEN:
        return read_token(r, 0, out);
    case ELSEWHERE: {
        struct aot_reader there = follow_offset(r);
        return read_method(&there, out);
    }
    default:
        return kind < FIRST_KIND && declared_method(r->mono, referenced_assembly(r, kind),
                                                    TABLE_METHOD << 24 | token_row(value), out);
    }
}

bool aot_method(struct mono *mono, const struct aot_image *image, uint32_t index,
                struct method *out)
{
    if (!image->assembly->bytes.size)
        return false;
    if (index < image->assembly->metadata.tables[TABLE_METHOD].count)
        return declared_method(mono, image->assembly, TABLE_METHOD << 24 | (index + 1), out);
    if (image->version > LAST_INLINE_VERSION && image->version < FIRST_SHARING_VERSION)
        return false;
    struct cursor c = cursor_over(image->extra_methods);
    for (uint32_t left = cursor_u32(&c); left && !c.failed; left--) {
        uint32_t listed = cursor_u32(&c), offset = cursor_u32(&c);
        if (listed == index) {
            struct aot_reader r = {
                .mono = mono, .image = image, .c = cursor_at(image->blob, offset)};
            return read_method(&r, out) && !r.c.failed;
        }
    }
    return false;
}
