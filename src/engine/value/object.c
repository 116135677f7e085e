#include "engine/value/object.h"

#include "engine/dwarf/expression.h"

enum { MAX_RECORD_VISITS = 256, MAX_WRAPPERS = 16 };

struct object object_at(struct object beside, struct value_type type, uint64_t address)
{
    if (!beside.space || type_kind(type) == TYPE_VOID)
        return (struct object){0};
    return (struct object){.space = beside.space,
                           .type = type,
                           .memory = &beside.space->memory,
                           .address = zero_extend(address, beside.space->arch->word_size),
                           .language = beside.language};
}

struct object object_holding(struct object beside, struct value_type type, uint64_t bits)
{
    return (struct object){
        .space = beside.space, .type = type, .bits = bits, .language = beside.language};
}

static size_t read_nothing(struct memory *self, uint64_t address, void *out, size_t size)
{
    return 0;
}

struct object object_unknown(struct object beside, struct value_type type)
{
    static struct memory nowhere = {read_nothing};
    struct object object = object_holding(beside, type, 0);
    object.memory = &nowhere;
    return object;
}

struct object object_within(struct object object, uint64_t offset, struct value_type type)
{
    if (!object.space || type_kind(type) == TYPE_VOID)
        return (struct object){0};
    object.address += offset;
    object.type = type;
    object.bit_offset = object.bit_size = 0;
    return object;
}

bool object_read(struct object object, void *out, size_t size)
{
    if (object.memory)
        return memory_read(object.memory, object.address, out, size);
    if (!object.space || size > sizeof object.bits || object.address > sizeof object.bits - size)
        return false;
    memcpy(out, (const uint8_t *)&object.bits + object.address, size);
    return true;
}

bool object_integer(struct object object, uint64_t *out)
{
    enum type_kind kind = object_kind(object);
    *out = 0;
    if (kind != TYPE_INTEGER && kind != TYPE_POINTER && kind != TYPE_REFERENCE)
        return false;
    uint64_t bits = object.bit_size ? object.bit_size : min_u64(object_size(object), 9) * 8;
    unsigned __int128 raw = 0;
    if (bits == 0 || bits > 64 || !object_read(object, &raw, (object.bit_offset + bits + 7) / 8))
        return false;
    uint64_t high = (uint64_t)(raw >> object.bit_offset) << (64 - bits);
    *out = type_is_signed(object.type) ? (uint64_t)((int64_t)high >> (64 - bits))
                                       : high >> (64 - bits);
    return true;
}

struct die object_definition(struct object object)
{
    return object_kind(object) == TYPE_RECORD ? type_definition(object.space, object.type.die)
                                              : (struct die){0};
}

const struct dwarf_record *object_record(struct object object)
{
    return dwarf_record_of(object_definition(object));
}

static bool fetch_nothing(struct expression_context *self, enum expression_input input,
                          uint64_t argument, uint64_t *out)
{
    return false;
}

// A virtual base lies where the object's vtable says.
static struct object virtual_base(struct object record, const struct dwarf_member *base)
{
    struct space *space = record.space;
    struct expression_context context = {
        .fetch = fetch_nothing, .memory = &space->memory, .address_size = space->arch->word_size};
    struct bytes expression = die_attribute(base->die, DW_AT_data_member_location).block;
    uint64_t address;
    if (!object_has_address(record) ||
        !expression_evaluate(&context, expression, &record.address, &address))
        return (struct object){0};
    return object_at(record, type_of(base->type), address);
}

struct object object_field(struct object record, const struct dwarf_member *member)
{
    if (member->is_virtual && object_exists(record))
        return virtual_base(record, member);
    struct object field = object_within(record, member->offset, type_of(member->type));
    field.bit_offset = member->bit_offset;
    field.bit_size = member->bit_size;
    return field;
}

static struct object member_named(struct object record, const char *name, size_t length,
                                  int *budget)
{
    if (--*budget < 0)
        return (struct object){0};
    const struct dwarf_record *layout = object_record(record);
    vector_for_each (member, &layout->members)
        if (member->name && strncmp(member->name, name, length) == 0 && !member->name[length])
            return object_field(record, member);
    struct object found = {0};
    vector_for_each (member, &layout->members)
        if (!member->name && !object_exists(found))
            found = member_named(object_field(record, member), name, length, budget);
    return found;
}

struct object object_member(struct object record, const char *path)
{
    struct object found = record;
    for (;; path++) {
        size_t length = strcspn(path, ".|");
        found = member_named(found, path, length, &(int){MAX_RECORD_VISITS});
        path += length;
        if (!*path || (*path == '|' && object_exists(found)))
            return found;
        if (*path == '|')
            found = record;
    }
}

struct object object_first_scalar(struct object object)
{
    for (int i = 0; i < MAX_WRAPPERS && object_kind(object) == TYPE_RECORD; i++) {
        struct object first = {0};
        vector_for_each (member, &object_record(object)->members)
            if (!object_exists(first) && !type_is_empty(object.space, type_of(member->type)))
                first = object_field(object, member);
        object = first;
    }
    return object;
}

struct object object_target(struct object pointer)
{
    uint64_t address;
    if (object_kind(pointer) == TYPE_INTEGER || !object_integer(pointer, &address))
        return (struct object){0};
    return object_at(pointer, type_inside(pointer.type), address);
}

struct object object_referent(struct object object)
{
    return object_kind(object) == TYPE_REFERENCE ? object_target(object) : object;
}

struct object object_element(struct object object, uint64_t index)
{
    struct object first = object_kind(object) == TYPE_ARRAY
                              ? object_within(object, 0, type_inside(object.type))
                              : object_target(object);
    first.address += index * object_size(first);
    return first;
}
