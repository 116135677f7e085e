// Go's strings, slices and interfaces.
#include "engine/base/text.h"
#include "engine/value/lookup.h"
#include "engine/value/presenter.h"

static bool present_slice(struct object_contents *out, enum contents_form form, const char *data)
{
    struct object slice = out->whole;
    uint64_t address = present_number(out, slice, data), length = present_number(out, slice, "len");
    uint64_t capacity;
    if (present_failed(out))
        return present_failure(out);
    if (object_member_integer(slice, "cap", &capacity))
        check_capacity(out, length, capacity);
    return present_run(out, form, type_inside(object_member(slice, data).type), address, length);
}

struct runtime_type_search {
    uint64_t address, offset; // older linkers give the first; newer ones, that from runtime.types
    struct die type;
};

static bool is_the_type(void *context, struct die entry)
{
    struct runtime_type_search *s = context;
    uint64_t stated = die_attribute(entry, DW_AT_go_runtime_type).number;
    if (stated && (stated == s->address || stated == s->offset))
        s->type = entry;
    return die_exists(s->type);
}

// All of a program's types are in one unit, which is that of the interface itself.
static struct die type_at(struct object interface, uint64_t descriptor)
{
    struct space *space = interface.space;
    struct module *module = space_module_at(space, descriptor);
    const struct die *known =
        module ? map_get(&space->runtime_types, descriptor) : &(struct die){0};
    if (known)
        return *known;
    struct symbol types;
    struct runtime_type_search s = {.address = descriptor - module->debug_bias};
    if (module_symbol_named(module, "runtime.types", &types))
        s.offset = descriptor - types.address;
    lookup_in_unit(space, interface.type.die.unit, false, is_the_type, &s);
    return *lookup_remember(space, &space->runtime_types, descriptor, s.type);
}

// An interface holds a pointer itself, and points to any other value.
static bool is_held_directly(struct object beside, struct value_type type)
{
    struct object value = object_at(beside, type, 0);
    if (object_size(value) != beside.space->arch->word_size)
        return false;
    for (int i = 0; i < 8 && object_kind(value) >= TYPE_ARRAY && object_kind(value) <= TYPE_RECORD;
         i++)
        value = object_kind(value) == TYPE_ARRAY ? object_element(value, 0)
                                                 : object_first_scalar(value);
    return object_kind(value) == TYPE_POINTER || object_kind(value) == TYPE_FUNCTION;
}

static bool present_interface(struct object_contents *out)
{
    struct object interface = out->whole, data = object_member(interface, "data");
    struct object table = object_target(object_member(interface, "tab"));
    uint64_t descriptor = present_number(out, interface, "_type|tab");
    uint64_t address = present_number(out, interface, "data");
    if (present_failed(out))
        return present_failure(out);
    if (descriptor == 0)
        return present_words(out, "nil");
    if (!check_address(out, descriptor, 1))
        return true;
    if (object_exists(table) && !object_member_integer(table, "_type|Type", &descriptor))
        return present_unknown(out);
    struct value_type type = type_of(type_at(interface, descriptor));
    if (type_kind(type) == TYPE_VOID)
        return false;
    out->label = die_name(type.declared);
    if (!is_held_directly(interface, type))
        return present_wrapper(out, object_at(interface, type, address));
    struct object held = object_within(data, 0, type);
    struct object target = object_target(held);
    bool is_followed = address && text_starts_with(out->label, "*") && object_exists(target);
    return present_wrapper(out, is_followed ? target : held);
}

bool present_go(struct object_contents *out)
{
    struct object object = out->whole;
    const char *name = die_name(object.type.die);
    if (object_kind(object) == TYPE_POINTER) {
        struct object header = object_target(object);
        const char *target = die_name(type_inside(object.type).die);
        return (text_starts_with(target, "hash<") || text_starts_with(target, "map<")) &&
               (object_exists(header) ? present_go_map(out, header) : present_unknown(out));
    }
    if (object_kind(object) != TYPE_RECORD)
        return false;
    if (text_equal(name, "runtime.eface") || text_equal(name, "runtime.iface"))
        return present_interface(out);
    // A named string or slice has its own name, and the runtime's members.
    const struct dwarf_record *layout = object_record(object);
    enum { KIND_SLICE = 23, KIND_STRING = 24 };
    uint64_t kind =
        layout->members.count ? die_attribute(object.type.die, DW_AT_go_kind).number : 0;
    if (kind == KIND_STRING)
        return present_slice(out, CONTENTS_TEXT, "str");
    return kind == KIND_SLICE && present_slice(out, CONTENTS_SEQUENCE, "array");
}
