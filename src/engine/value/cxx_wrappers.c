// C++'s types that hold or lead to one value, or a few.
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/dwarf/line_program.h"
#include "engine/value/cxx.h"
#include "engine/value/dynamic.h"

enum { MAX_ELEMENTS = 256, MAX_TYPE_VISITS = 64 };

static bool present_pair(struct object_contents *out)
{
    return cxx_has(out->whole, "second") && present_record(out, out->whole);
}

static struct object base_named(struct object object, const char *names, uint64_t skipped)
{
    vector_for_each (member, &object_record(object)->members)
        if (member->is_base && type_is_named(type_of(member->type).die, names) && skipped-- == 0)
            return object_field(object, member);
    return (struct object){0};
}

// libstdc++ makes each rest of a tuple a base of the one before; libc++ has a base for each
// element.
struct object cxx_tuple_element(struct object tuple, uint64_t index)
{
    struct object leaf = base_named(object_member(tuple, "__base_"), "__tuple_leaf", index);
    if (!object_exists(leaf)) {
        for (uint64_t i = 0; i <= index && i < MAX_ELEMENTS; i++)
            tuple = base_named(tuple, "_Tuple_impl", 0);
        leaf = base_named(tuple, "_Head_base", 0);
    }
    const struct dwarf_record *record = object_record(leaf); // an empty element is its base
    return record->members.count ? object_field(leaf, record->members.items) : (struct object){0};
}

static struct object tuple_at(struct object_contents *self, uint64_t index)
{
    return cxx_tuple_element(self->whole, index);
}

static bool present_tuple(struct object_contents *out)
{
    out->form = CONTENTS_TUPLE;
    out->at = tuple_at;
    while (out->count < MAX_ELEMENTS && object_exists(tuple_at(out, out->count)))
        out->count++;
    return out->count || text_equal(die_name(out->whole.type.die), "tuple<>");
}

static bool present_optional(struct object_contents *out)
{
    uint64_t is_engaged = present_number(out, out->whole, "_M_payload._M_engaged|__engaged_");
    if (present_failed(out))
        return present_failure(out);
    if (is_engaged > 1)
        present_damage(out, PHRASE("optional-bad-flag", "its flag is neither true nor false"));
    return is_engaged ? present_wrapper(
                            out, object_member(out->whole, "_M_payload._M_payload._M_value|__val_"))
                      : present_words(out, "nullopt");
}

// The alternatives are a union of the first and a union of the rest.
static bool present_variant(struct object_contents *out)
{
    static const char index_path[] = "_M_index|__impl_.__index|__impl.__index";
    struct object variant = out->whole;
    struct object rest = object_member(variant, "_M_u|__impl_.__data|__impl.__data");
    uint64_t index = present_number(out, variant, index_path);
    if (present_failed(out) || !cxx_has(rest, "_M_first|__head"))
        return present_failed(out) && present_failure(out);
    if (sign_extend(index, (unsigned)object_size(object_member(variant, index_path))) == -1)
        return present_words(out, "valueless");
    for (uint64_t i = 0; i < min_u64(index, MAX_ELEMENTS); i++)
        rest = object_member(rest, "_M_rest|__tail");
    if (!cxx_has(rest, "_M_first|__head"))
        return present_words(out, "") &&
               DAMAGE(out, "variant-bad-index", "it has no alternative {index:text}",
                      arena_printf(variant.space->arena, "%lu", index));
    out->note = arena_printf(variant.space->arena, "index %lu", index);
    return present_wrapper(out, object_member(rest, "_M_first._M_storage|__head.__value"));
}

// Raw bytes that hold a value of the template's argument.
static bool present_buffer(struct object_contents *out)
{
    return present_wrapper(out, object_within(out->whole, 0, cxx_type(out->whole, 0, "")));
}

static bool present_owned(struct object_contents *out, struct object pointer)
{
    uint64_t address;
    out->label = "nullptr";
    if (object_kind(pointer) != TYPE_POINTER)
        return false;
    return object_integer(pointer, &address)
               ? present_pointer(out, address, type_inside(pointer.type))
               : present_unknown(out);
}

static bool present_unique_ptr(struct object_contents *out)
{
    struct object tuple = object_member(out->whole, "_M_t._M_t|_M_t");
    return present_owned(out, object_exists(tuple)
                                  ? cxx_tuple_element(tuple, 0)
                                  : object_member(out->whole, "__ptr_.__value_|__ptr_"));
}

// libc++ counts the owners from 0. Its block is often only declared, and starts with that count.
static bool read_owners(struct object pointer, int64_t *out)
{
    struct object block = object_target(object_member(pointer, "_M_refcount._M_pi|__cntrl_"));
    bool is_gnu = cxx_has(pointer, "_M_refcount");
    unsigned word = pointer.space->arch->word_size;
    struct object count = object_member(block, "_M_use_count|__shared_owners_");
    if (!object_exists(count))
        count = object_within(block, word, type_built_in(DW_ATE_signed, is_gnu ? 4 : word));
    bool is_known =
        object_exists(block) && (!block.address || object_integer(count, (uint64_t *)out));
    *out = block.address ? (int64_t)((uint64_t)*out + !is_gnu) : 0;
    return is_known;
}

static bool present_shared_ptr(struct object_contents *out)
{
    int64_t owners = 0;
    bool is_weak = type_is_named(out->whole.type.die, "weak_ptr");
    bool is_counted = read_owners(out->whole, &owners);
    if (!present_owned(out, object_member(out->whole, "_M_ptr|__ptr_")))
        return false;
    if (is_weak && out->storage && (!is_counted || owners <= 0))
        return is_counted ? present_words(out, "expired") : present_unknown(out);
    if (is_counted && out->storage && (owners != 1 || is_weak))
        out->note = arena_printf(out->whole.space->arena, "%s%ld owner%s", is_weak ? "weak, " : "",
                                 owners, plural((uint64_t)owners));
    return true;
}

static bool present_reference(struct object_contents *out)
{
    out->is_borrowed = true;
    return present_owned(out, object_member(out->whole, "_M_data|__f_"));
}

static bool present_atomic(struct object_contents *out)
{
    return present_wrapper(
        out, object_member(out->whole, "_M_i|_M_base._M_i|_M_b._M_p|_M_fp|__a_.__a_value"));
}

static bool present_thread_id(struct object_contents *out)
{
    return present_wrapper(out, object_member(out->whole, "_M_thread|__id_"));
}

// As its own to_string() has it, the highest bit first.
static bool present_bitset(struct object_contents *out)
{
    struct object words = object_member(out->whole, "_M_w|__first_");
    uint8_t bytes[MAX_ELEMENTS / 8];
    uint64_t count;
    if (!record_value_argument(object_definition(out->whole), 0, &count) || count == 0 ||
        count > MAX_ELEMENTS || !object_read(words, bytes, (count + 7) / 8))
        return false;
    struct writer text = writer_to_arena(words.space->arena);
    writer_puts(&text, "0b");
    while (count-- > 0)
        writer_puts(&text, bytes[count / 8] >> count % 8 & 1 ? "1" : "0");
    return present_words(out, writer_text(&text));
}

static bool present_map_entry(struct object_contents *out)
{
    return present_wrapper(out, object_member(out->whole, "__cc_|__cc"));
}

static bool present_mutex(struct object_contents *out)
{
    struct object mutex = object_member(out->whole, "_M_mutex.__data|__m_.__data");
    uint64_t lock = present_number(out, mutex, "__lock");
    uint64_t owner = present_number(out, mutex, "__owner");
    if (present_failed(out))
        return present_failure(out);
    return present_words(
        out, !lock   ? "unlocked"
             : owner ? arena_printf(mutex.space->arena, "locked by thread %ld", (int64_t)owner)
                     : "locked");
}

// Whether copying it does more than copy its bytes, as far as DWARF tells.
static bool needs_destructor(struct space *space, struct value_type type, int *budget)
{
    while (type_kind(type) == TYPE_ARRAY && --*budget > 0)
        type = type_inside(type);
    struct die definition =
        type_kind(type) == TYPE_RECORD ? type_definition(space, type.die) : (struct die){0};
    const struct dwarf_record *record = dwarf_record_of(definition);
    bool needs = record->has_destructor || type_is_declaration(definition) || --*budget < 0;
    vector_for_each (member, &record->members)
        needs = needs || needs_destructor(space, type_of(member->type), budget);
    return needs;
}

// Its manager is a method of a class whose argument is the callable's type. A small and plain
// callable lies in the function itself.
static struct object gnu_callable(struct object function, uint64_t manager)
{
    struct space *space = function.space;
    struct object room = object_member(function, "_M_functor");
    struct die handler = class_of_method_at(space, manager);
    // The linker merges the managers of callables that differ only in their types.
    const struct place *place = space_place(space, manager);
    struct value_type type =
        type_of(record_type_argument(handler, type_is_named(handler, "_Base_manager") ? 0 : 1));
    if (!place || place->merged_with || value_type_size(space, type) == 0)
        return (struct object){0};
    if (value_type_size(space, type) <= object_size(room) &&
        !needs_destructor(space, type, &(int){MAX_TYPE_VISITS}))
        return object_within(room, 0, type);
    return object_target(object_within(room, 0, type_pointer_to(type)));
}

static struct object llvm_callable(struct object function)
{
    struct object holder =
        object_dynamic(object_target(object_member(function, "__f_.__f_")), NULL);
    if (!type_is_named(holder.type.die, "__func"))
        return (struct object){0};
    return object_within(object_member(holder, "__f_|__func_"), 0, cxx_type(holder, 0, ""));
}

static bool present_function(struct object_contents *out)
{
    struct object function = out->whole;
    uint64_t mark = present_number(out, function, "_M_manager|__f_.__f_");
    if (present_failed(out))
        return present_failure(out);
    if (mark == 0)
        return present_words(out, "nullptr");
    return !check_address(out, mark, 1) ||
           present_wrapper(out, cxx_has(function, "_M_manager") ? gnu_callable(function, mark)
                                                                : llvm_callable(function)) ||
           present_words(out, "<a callable of unknown type>");
}

static bool present_lambda(struct object_contents *out, struct die type)
{
    struct attribute file = die_attribute(type, DW_AT_decl_file);
    struct die placed = type;
    die_for_each_child (child, type) // GCC gives no place to the class itself
        if (!die_attribute(placed, DW_AT_decl_file).form)
            file = die_attribute(placed = child, DW_AT_decl_file);
    const char *path = file.form ? dwarf_file_path(file.unit, file.number) : NULL;
    out->label =
        !path ? "lambda"
              : arena_printf(out->whole.space->arena, "lambda at %s:%lu", path_base_name(path),
                             die_attribute(placed, DW_AT_decl_line).number);
    return dwarf_record_of(type)->members.count ? present_record(out, out->whole)
                                                : present_words(out, out->label);
}

bool present_cxx(struct object_contents *out)
{
    struct die type = out->whole.type.die;
    return object_kind(out->whole) == TYPE_RECORD && type_is_lambda(type) &&
           present_lambda(out, type);
}

const struct presenter cxx_wrapper_presenters[] = {
    {"pair", present_pair},
    {"tuple", present_tuple},
    {"optional", present_optional},
    {"variant", present_variant},
    {"__aligned_membuf __aligned_buffer", present_buffer},
    {"unique_ptr", present_unique_ptr},
    {"shared_ptr weak_ptr", present_shared_ptr},
    {"reference_wrapper", present_reference},
    {"atomic", present_atomic},
    {"__value_type __hash_value_type", present_map_entry},
    {"mutex recursive_mutex", present_mutex},
    {"function", present_function},
    {"bitset", present_bitset},
    {"id __thread_id", present_thread_id},
    {0},
};
