// Crystal's strings, arrays, hashes and unions. An object is a pointer to a struct whose first four
// bytes, its type's ID, are no member.
#include "engine/base/text.h"
#include "engine/value/presenter.h"

enum { NIL_ID, STRING_ID };

static bool present_string(struct object_contents *out)
{
    uint64_t size = present_number(out, out->whole, "bytesize");
    struct object first = object_member(out->whole, "c");
    return present_failed(out)
               ? present_failure(out)
               : object_has_address(first) &&
                     present_run(out, CONTENTS_TEXT, first.type, first.address, size);
}

static bool present_array(struct object_contents *out)
{
    static const char data[] = "buffer|pointer";
    uint64_t address = present_number(out, out->whole, data), capacity;
    uint64_t size = present_number(out, out->whole, "size");
    if (present_failed(out))
        return present_failure(out);
    if (object_member_integer(out->whole, "capacity", &capacity))
        check_capacity(out, size, capacity);
    return present_run(out, CONTENTS_SEQUENCE, type_inside(object_member(out->whole, data).type),
                       address, size);
}

// The entries are in the order of their making. A deleted one has the hash 0.
static void walk_hash(struct object_contents *self, part_visitor *visit, void *context)
{
    enum { MAX_DELETED = 1 << 22 };
    struct walker walker = {.contents = self, .visit = visit, .context = context};
    struct object entries = object_member(self->inner, "entries");
    for (uint64_t i = 0, hash; i < self->count + self->state[0]; i++) {
        struct object entry = object_element(entries, i), key = object_member(entry, "key");
        if (i - walker.index > MAX_DELETED || !object_member_integer(entry, "hash", &hash)) {
            self->is_unreadable |= check_address(self, entry.address, 1);
            return;
        }
        if (hash && !(self->form == CONTENTS_MAP
                          ? walker_give(&walker, 0, key, object_member(entry, "value"))
                          : walker_give(&walker, 0, (struct object){0}, key)))
            return;
    }
    walker_finish(&walker);
}

static bool present_hash(struct object_contents *out)
{
    bool is_set = type_is_named(out->whole.type.die, "Set");
    out->inner = is_set ? object_target(object_member(out->whole, "hash")) : out->whole;
    uint64_t size = present_number(out, out->inner, "size");
    out->state[0] = zero_extend(present_number(out, out->inner, "deleted_count"), 4);
    out->storage = present_number(out, out->inner, "entries");
    if (present_failed(out))
        return present_failure(out);
    out->form = is_set ? CONTENTS_SET : CONTENTS_MAP;
    out->walk = walk_hash;
    check_count(out, size, 1);
    return true;
}

static bool present_tuple(struct object_contents *out)
{
    present_record(out, out->whole);
    out->form = CONTENTS_TUPLE;
    return true;
}

static bool read_type_id(struct object pointer, uint64_t *id)
{
    uint64_t address;
    return object_kind(pointer) == TYPE_POINTER && object_integer(pointer, &address) &&
           memory_read_uint(&pointer.space->memory, address, 4, id);
}

// The debug info gives no type its ID. Those of nil and String are fixed, and an object carries its
// own, so a member is chosen only where those rule out the others.
static bool present_union(struct object_contents *out)
{
    struct object members = object_member(out->whole, "union"), chosen = {0};
    bool is_mixed = object_exists(members);
    members = is_mixed ? members : out->whole;
    struct object pointer = object_within(members, 0, type_pointer_to(type_built_in(0, 0)));
    uint64_t id = NIL_ID, own, address = 0;
    if (is_mixed ? !object_member_integer(out->whole, "type_id", &id)
                 : !object_integer(pointer, &address) || (address && !read_type_id(pointer, &id)))
        return present_unknown(out);
    if (id == NIL_ID)
        return present_words(out, "nil");
    bool is_object = read_type_id(pointer, &own) && own == id;
    size_t candidates = 0;
    vector_for_each (member, &object_record(members)->members) {
        struct object field = object_field(members, member);
        if (text_equal(member->name, "String") == (id == STRING_ID) &&
            (object_kind(field) == TYPE_POINTER && !text_starts_with(member->name, "Pointer(")) ==
                is_object) {
            chosen = field;
            candidates++;
        }
    }
    out->label = "one of";
    if (candidates != 1)
        return present_record(out, members);
    out->label = NULL;
    return present_wrapper(out, chosen);
}

bool present_crystal(struct object_contents *out)
{
    struct object object = out->whole;
    const char *name = die_name(object.type.die);
    if (object_kind(object) == TYPE_RECORD && text_equal(name, "(String | Nil)"))
        return present_string(out);
    if (object_kind(object) == TYPE_RECORD)
        return text_starts_with(name, "(") && text_contains(name, " | ") &&
               (die_tag(object.type.die) == DW_TAG_union_type ||
                object_exists(object_member(object, "union"))) &&
               present_union(out);
    struct object target = object_target(object);
    if (object_kind(target) != TYPE_RECORD)
        return false;
    name = die_name(target.type.die);
    out->label = text_ends_with(name, "Nil)") ? "nil" : NULL;
    out->is_borrowed =
        type_is_named(target.type.die, "String Array Hash") || text_equal(name, "(String | Nil)");
    return present_pointer(out, target.address, target.type);
}

const struct presenter crystal_presenters[] = {
    {"String", present_string},
    {"Array Slice", present_array},
    {"Hash Set", present_hash},
    {"Tuple", present_tuple},
    {0},
};
