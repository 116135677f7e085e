// Rust's enums, references and the standard library's types, but for its maps.
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/module/variables.h"
#include "engine/value/lookup.h"
#include "engine/value/presenter.h"

static struct value_type argument_of(struct object object)
{
    return type_of(record_type_argument(object_definition(object), 0));
}

static const char *bare_name(struct object object)
{
    const char *name = die_name(object.type.die);
    return name && name[0] != '('
               ? arena_strndup(object.space->arena, name, strcspn(name + 1, "<") + 1)
               : NULL;
}

// A struct, a tuple, or one variant of an enum.
static bool present_fields(struct object_contents *out, struct object record)
{
    const struct dwarf_record *layout = object_record(record);
    out->label = bare_name(record);
    if (layout->members.count == 0)
        return present_words(out, out->label ? out->label : "()");
    present_record(out, record);
    if (text_starts_with(layout->members.items[0].name, "__"))
        out->form = CONTENTS_TUPLE;
    return true;
}

// The discriminant picks a variant; one without a value of its own takes all the others.
static bool present_enum(struct object_contents *out, struct die part)
{
    struct dwarf_member tag, chosen = {0};
    uint64_t value = 0, size = 0;
    if (dwarf_member_of(attribute_die(die_attribute(part, DW_AT_discr)), &tag)) {
        struct object field = object_field(out->whole, &tag);
        size = min_u64(object_size(field), sizeof value);
        if (!object_read(field, &value, size))
            return present_unknown(out);
    }
    die_for_each_child (variant, part) {
        struct attribute own = die_attribute(variant, DW_AT_discr_value);
        struct cursor wide = cursor_over(own.block);
        uint64_t number = own.block.data ? cursor_u64(&wide) : own.number;
        if (die_tag(variant) == DW_TAG_variant &&
            (own.form ? zero_extend(number, (unsigned)size) == value : !die_exists(chosen.die)))
            dwarf_member_of(die_first_child(variant), &chosen);
    }
    if (!die_exists(chosen.die))
        return present_words(out, "") &&
               DAMAGE(out, "enum-bad-variant", "it has no variant {discriminant:text}",
                      arena_printf(out->whole.space->arena, "%lu", value));
    struct object variant = object_field(out->whole, &chosen);
    if (!present_fields(out, variant))
        return false;
    // Some(x) stands for x in an expression.
    if (out->form == CONTENTS_TUPLE && object_record(variant)->members.count == 1)
        return present_wrapper(out, object_member(variant, "__0"));
    return true;
}

struct vtable_search {
    uint64_t address;
    struct die type;
};

static bool is_the_vtable(void *context, struct die entry)
{
    struct vtable_search *s = context;
    uint64_t address;
    if (die_tag(entry) != DW_TAG_variable || !variable_fixed_address(entry, &address) ||
        address != s->address)
        return false;
    s->type = attribute_die(die_attribute(die_type(entry), DW_AT_containing_type));
    return true;
}

// Each vtable is a variable, whose type says for which type it is. Its unit is often its methods'.
static struct value_type concrete_type(struct space *space, uint64_t vtable)
{
    enum { FIRST_METHOD = 3 };
    struct module *module = space_module_at(space, vtable);
    const struct die *known = module ? map_get(&space->runtime_types, vtable) : &(struct die){0};
    if (known)
        return type_of(*known);
    uint64_t method = 0;
    space_read_word(space, vtable + FIRST_METHOD * space->arch->word_size, &method);
    struct dwarf *dwarf = module_dwarf(module);
    struct vtable_search s = {.address = vtable - module->debug_bias};
    lookup_in_dwarf(space, dwarf, module_function_at(module, method).unit, false, is_the_vtable,
                    &s);
    return type_of(*lookup_remember(space, &space->runtime_types, vtable, s.type));
}

static bool is_text(const char *name)
{
    static const char *const texts[] = {"&str",  "&mut str", " str",    "<str>",
                                        "<str,", "::Path",   "::OsStr", "::CStr"};
    for (size_t i = 0; i < COUNT(texts); i++) {
        const char *at = strstr(name, texts[i]);
        size_t size = strlen(texts[i]);
        if (at && !memchr(name, '[', (size_t)(at - name)) &&
            (strchr(">,", at[size]) || strchr(">,", at[size - 1])))
            return true;
    }
    return false;
}

// A pointer to a slice or a trait object, whose target begins `offset` bytes in.
static bool present_wide(struct object_contents *out, struct object wide, const char *member)
{
    struct space *space = wide.space;
    struct object first = object_target(object_member(wide, "data_ptr|pointer"));
    bool is_slice = object_exists(object_member(wide, "length"));
    uint64_t address = present_number(out, wide, "data_ptr|pointer"), alignment = 1;
    uint64_t second = present_number(out, wide, "length|vtable");
    if (present_failed(out))
        return present_failure(out);
    if (!is_slice) {
        uint64_t word = space->arch->word_size;
        if (member && space_read_word(space, second + 2 * word, &alignment))
            address += align_up(2 * word, alignment);
        struct value_type type = concrete_type(space, second);
        out->is_borrowed = type_kind(type) != TYPE_VOID;
        return present_pointer(out, address, type);
    }
    if (member)
        first = object_member(first, member);
    if (is_text(die_name(out->whole.type.die) ?: ""))
        return present_run(out, CONTENTS_TEXT, type_built_in(DW_ATE_UTF, 1), first.address, second);
    return text_contains(die_name(out->whole.type.die), "[") &&
           present_run(out, CONTENTS_SEQUENCE, first.type, first.address, second);
}

static bool is_wide(struct object pointer)
{
    const struct dwarf_record *layout = object_record(pointer);
    return layout->members.count == 2 && strpbrk(die_name(pointer.type.die) ?: "", "&*<") &&
           ((text_equal(layout->members.items[0].name, "data_ptr") &&
             text_equal(layout->members.items[1].name, "length")) ||
            (text_equal(layout->members.items[0].name, "pointer") &&
             text_equal(layout->members.items[1].name, "vtable")));
}

bool present_rust(struct object_contents *out)
{
    struct object object = out->whole;
    const char *name = object.type.pointers ? NULL : die_name(object.type.die);
    uint64_t address;
    if (object_kind(object) == TYPE_POINTER) {
        out->is_borrowed = true;
        return (text_starts_with(name, "&") || text_starts_with(name, "alloc::boxed::Box<")) &&
               object_integer(object, &address) &&
               present_pointer(out, address, type_inside(object.type));
    }
    if (object_kind(object) != TYPE_RECORD || die_tag(object.type.die) == DW_TAG_union_type)
        return false;
    const struct dwarf_record *layout = object_record(object);
    if (die_exists(layout->variant_part))
        return present_enum(out, layout->variant_part);
    if (is_wide(object) && !text_starts_with(name, "*"))
        return present_wide(out, object, NULL);
    return present_fields(out, object);
}

static bool present_elements(struct object_contents *out, struct object vector,
                             enum contents_form form, struct value_type element)
{
    uint64_t address = present_number(out, vector, "buf.inner.ptr|buf.ptr"), capacity;
    uint64_t length = present_number(out, vector, "len");
    if (present_failed(out))
        return present_failure(out);
    if (value_type_size(vector.space, element) &&
        object_integer(object_first_scalar(object_member(vector, "buf.inner.cap|buf.cap")),
                       &capacity))
        check_capacity(out, length, capacity);
    return present_run(out, form, element, address, length);
}

static bool present_vec(struct object_contents *out)
{
    return present_elements(out, out->whole, CONTENTS_SEQUENCE, argument_of(out->whole));
}

static bool present_string(struct object_contents *out)
{
    return present_elements(out, object_member(out->whole, "vec|inner.inner"), CONTENTS_TEXT,
                            type_built_in(DW_ATE_UTF, 1));
}

// Its bytes end with a NUL.
static bool present_c_string(struct object_contents *out)
{
    uint64_t address = present_number(out, out->whole, "inner.data_ptr");
    uint64_t length = present_number(out, out->whole, "inner.length");
    return present_failed(out) ? present_failure(out)
                               : present_run(out, CONTENTS_TEXT, type_built_in(DW_ATE_UTF, 1),
                                             address, length - (length > 0));
}

enum { RING_START = 1, RING_CAPACITY }; // after present_run's own

static struct object ring_element(struct object_contents *self, uint64_t index)
{
    uint64_t place = (self->state[RING_START] + index) % self->state[RING_CAPACITY];
    return object_at(self->whole, self->value_type,
                     self->storage + place * value_type_size(self->whole.space, self->value_type));
}

// Before Rust 1.67 it had a tail, where it starts, and no length.
static bool present_ring(struct object_contents *out)
{
    struct object ring = out->whole;
    bool has_tail = object_exists(object_member(ring, "tail"));
    uint64_t address = present_number(out, ring, "buf.inner.ptr|buf.ptr");
    uint64_t capacity = present_number(out, ring, "buf.inner.cap|buf.cap");
    uint64_t start = present_number(out, ring, "tail|head");
    uint64_t length = has_tail ? (present_number(out, ring, "head") - start) & (capacity - 1)
                               : present_number(out, ring, "len");
    if (present_failed(out))
        return present_failure(out);
    out->value_type = argument_of(ring);
    if (value_type_size(ring.space, out->value_type) == 0)
        capacity = length;
    check_capacity(out, length, capacity);
    if (!present_run(out, CONTENTS_SEQUENCE, out->value_type, address, length ? capacity : 0))
        return false;
    out->count = out->damage ? 0 : length;
    out->state[RING_START] = start;
    out->state[RING_CAPACITY] = capacity;
    out->at = ring_element;
    out->inner = (struct object){0};
    return true;
}

static bool present_counted(struct object_contents *out)
{
    struct object pointer = object_member(out->whole, "ptr.pointer");
    struct object box =
        object_target(is_wide(pointer) ? object_member(pointer, "data_ptr|pointer") : pointer);
    bool is_weak = type_is_named(out->whole.type.die, "Weak");
    uint64_t owners;
    if (!object_exists(box))
        return object_exists(pointer) && present_unknown(out);
    if (is_weak && sign_extend(box.address, box.space->arch->word_size) == -1)
        return present_words(out, "expired");
    if (!read_node_word(out, box.address, &owners)) // the block is repr(C), and starts with it
        return present_unknown(out);
    if (is_weak && owners == 0)
        return present_words(out, "expired");
    if (owners != 1 || is_weak)
        out->note = arena_printf(box.space->arena, "%s%lu owner%s", is_weak ? "weak, " : "", owners,
                                 plural(owners));
    if (is_wide(pointer))
        return present_wide(out, pointer, "value|data");
    struct object value = object_member(box, "value|data");
    out->is_borrowed = !is_weak;
    return object_exists(value) && present_pointer(out, value.address, value.type);
}

static bool present_transparent(struct object_contents *out)
{
    return present_wrapper(out, object_member(out->whole, "value|__0|v|p|inner|data|pointer|"
                                                          "__pointer"));
}

// Ref, RefMut and the guards of locks lead to the value that they lend.
static bool present_loan(struct object_contents *out)
{
    struct object pointer = object_first_scalar(object_member(out->whole, "value|data|lock"));
    uint64_t address;
    out->is_borrowed = true;
    return object_kind(pointer) == TYPE_POINTER && object_integer(pointer, &address) &&
           present_pointer(out, address, type_inside(pointer.type));
}

static bool present_ref_cell(struct object_contents *out)
{
    uint64_t borrows;
    if (object_integer(object_first_scalar(object_member(out->whole, "borrow")), &borrows) &&
        borrows)
        out->note = (int64_t)borrows < 0 ? "borrowed mutably" : "borrowed";
    return present_wrapper(out, object_member(out->whole, "value"));
}

static bool present_lock(struct object_contents *out)
{
    enum { READERS = (1 << 30) - 1 }; // all of them stand for a writer
    uint64_t state = 0, is_poisoned = 0;
    struct object word =
        object_member(out->whole, "inner.futex|inner.state|inner.__0.futex|inner.__0.state");
    object_integer(object_first_scalar(word), &state);
    object_integer(object_first_scalar(object_member(out->whole, "poison")), &is_poisoned);
    state &= READERS;
    bool is_read = type_is_named(out->whole.type.die, "RwLock") && state != READERS;
    out->note = state         ? (is_read ? "locked for reading" : "locked")
                : is_poisoned ? "poisoned"
                              : NULL;
    return present_wrapper(out, object_member(out->whole, "data"));
}

const struct presenter rust_presenters[] = {
    {"Vec", present_vec},
    {"String OsString", present_string},
    {"CString", present_c_string},
    {"VecDeque", present_ring},
    {"Rc Arc Weak", present_counted},
    {"RefCell", present_ref_cell},
    {"Mutex RwLock", present_lock},
    {"Ref RefMut MutexGuard RwLockReadGuard RwLockWriteGuard", present_loan},
    {"Cell UnsafeCell OnceCell ManuallyDrop MaybeDangling Wrapping Pin NonNull Unique PathBuf "
     "BinaryHeap Atomic AtomicBool AtomicPtr AtomicUsize AtomicIsize AtomicU8 AtomicI8 AtomicU16 "
     "AtomicI16 AtomicU32 AtomicI32 AtomicU64 AtomicI64 Align1 Align2 Align4 Align8 Align16",
     present_transparent},
    {0},
};
