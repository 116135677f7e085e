#include "engine/unwind/value.h"

#include "engine/base/decimal.h"
#include "engine/base/text.h"
#include "engine/dwarf/type.h"
#include "engine/module/names.h"

enum { MEMBER_BUDGET = 256 };

struct printer {
    struct space *space;
    struct writer out;
    enum language language;
    unsigned depth, budget;
    bool read_any;
};

// A typed thing in some memory: a variable's own, or the process's.
struct typed_object {
    struct memory *memory;
    uint64_t address;
    struct die type;
};

static void print_object(struct printer *p, struct typed_object object);

static bool read_bytes(struct printer *p, struct typed_object object, void *out, size_t size)
{
    bool is_read = memory_read(object.memory, object.address, out, size);
    p->read_any |= is_read;
    if (!is_read)
        writer_puts(&p->out,
                    object.memory == &p->space->memory ? "<unreadable>" : "<optimized out>");
    return is_read;
}

static void print_character(struct writer *out, uint8_t c, char quote)
{
    static const char named[] = "\a\b\f\n\r\t\v", letters[] = "abfnrtv";
    const char *name = c ? strchr(named, c) : NULL;
    if (name)
        writer_printf(out, "\\%c", letters[name - named]);
    else if (c == (uint8_t)quote || c == '\\')
        writer_printf(out, "\\%c", c);
    else
        writer_printf(out, c < 0x20 || c >= 0x7f ? "\\%03o" : "%c", c);
}

// Reads at most `length` bytes.
static void print_string(struct printer *p, struct memory *memory, uint64_t address,
                         uint64_t length, bool ends_at_nul)
{
    char text[VALUE_STRING_LIMIT + 1];
    size_t size = memory->read(memory, address, text, min_u64(length, sizeof text));
    if (size == 0 && length) {
        writer_printf(&p->out, "<error: Cannot access memory at address %#lx>", address);
        return;
    }
    size_t end = ends_at_nul ? strnlen(text, size) : size, shown = min_u64(end, VALUE_STRING_LIMIT);
    writer_puts(&p->out, "\"");
    for (size_t i = 0; i < shown;) {
        uint32_t character;
        size_t width = text_decode_utf8(text + i, shown - i, &character);
        if (width > 1 && !character_is_control(character)) {
            writer_put(&p->out, text + i, width);
            i += width;
        } else {
            print_character(&p->out, (uint8_t)text[i++], '"');
        }
    }
    writer_puts(&p->out, shown < end || (end == size && size < length) ? "\"..." : "\"");
}

static void print_wide_integer(struct writer *out, unsigned __int128 value, bool is_signed)
{
    char digits[48];
    char *start = digits + sizeof digits;
    bool negative = is_signed && (__int128)value < 0;
    value = negative ? -value : value;
    do
        *--start = (char)('0' + value % 10);
    while (value /= 10);
    writer_printf(out, "%s%.*s", negative ? "-" : "", (int)(digits + sizeof digits - start), start);
}

static bool is_signed_type(struct die resolved)
{
    uint64_t encoding = die_attribute(resolved, DW_AT_encoding).number;
    return encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
}

// What precedes an enumerator's own name, such as "draw::" or "draw::Colour::".
static const char *enumerator_scope(struct printer *p, struct die type)
{
    struct arena *arena = p->space->arena;
    if (p->language != LANGUAGE_CPP && p->language != LANGUAGE_RUST)
        return "";
    bool is_scoped = die_attribute(type, DW_AT_enum_class).number && die_name(type);
    return name_in_scope_of(arena, type,
                            is_scoped ? arena_printf(arena, "%s::", die_name(type)) : "");
}

static void print_enumeration(struct printer *p, struct die type, uint64_t value, unsigned size)
{
    const char *scope = enumerator_scope(p, type);
    uint64_t flags = 0;
    bool are_flags = true;
    die_for_each_child (item, type) {
        uint64_t number = zero_extend(die_attribute(item, DW_AT_const_value).number, size);
        if (die_tag(item) == DW_TAG_enumerator && number == value) {
            writer_printf(&p->out, "%s%s", scope, die_name(item));
            return;
        }
        are_flags &= (number & (number - 1)) == 0;
        flags |= number;
    }
    if (!are_flags || value == 0 || value & ~flags) {
        bool is_signed = is_signed_type(type) || is_signed_type(type_resolve(die_type(type)));
        writer_printf(&p->out, is_signed ? "%ld" : "%lu",
                      is_signed ? (uint64_t)sign_extend(value, size) : value);
        return;
    }
    const char *separator = "(";
    die_for_each_child (item, type) {
        if (die_attribute(item, DW_AT_const_value).number & value) {
            writer_printf(&p->out, "%s%s%s", separator, scope, die_name(item));
            separator = " | ";
        }
    }
    writer_puts(&p->out, ")");
}

static void print_integer(struct printer *p, struct die type, uint64_t value, unsigned size)
{
    uint64_t encoding = die_attribute(type, DW_AT_encoding).number;
    if (die_tag(type) == DW_TAG_enumeration_type) {
        print_enumeration(p, type, value, size);
    } else if (encoding == DW_ATE_boolean && value <= 1) {
        writer_puts(&p->out, value ? "true" : "false");
    } else {
        bool is_signed = is_signed_type(type);
        writer_printf(&p->out, is_signed ? "%ld" : "%lu",
                      is_signed ? (uint64_t)sign_extend(value, size) : value);
        if (type_is_character(type) || (encoding == DW_ATE_UTF && value < 0x80)) {
            writer_puts(&p->out, " '");
            print_character(&p->out, (uint8_t)value, '\'');
            writer_puts(&p->out, "'");
        }
    }
}

static void print_float(struct printer *p, struct die type, struct bytes bytes)
{
    struct binary_float number;
    bool x87 = p->space->arch->has_x87 && !text_contains(die_name(type), "128") &&
               !text_contains(die_name(type), "kind=16");
    if (binary_float_decode(bytes, x87, &number))
        decimal_write_general(&p->out, &number, number.round_trip_digits);
    else
        writer_puts(&p->out, "...");
}

static void print_scalar(struct printer *p, struct typed_object object)
{
    uint8_t bytes[32] = {0};
    uint64_t size = type_size(object.type), value;
    uint64_t encoding = die_attribute(object.type, DW_AT_encoding).number;
    if (size == 0 || size > sizeof bytes) {
        writer_puts(&p->out, size ? "..." : "()");
        return;
    }
    if (!read_bytes(p, object, bytes, size))
        return;
    unsigned __int128 wide;
    memcpy(&value, bytes, sizeof value);
    memcpy(&wide, bytes, sizeof wide);
    if (encoding == DW_ATE_float) {
        print_float(p, object.type, (struct bytes){bytes, size});
    } else if (encoding == DW_ATE_complex_float) {
        print_float(p, object.type, (struct bytes){bytes, size / 2});
        writer_puts(&p->out, " + ");
        print_float(p, object.type, (struct bytes){bytes + size / 2, size / 2});
        writer_puts(&p->out, "i");
    } else if (size > 8) {
        print_wide_integer(&p->out, wide, is_signed_type(object.type));
    } else {
        print_integer(p, object.type, value, (unsigned)size);
    }
}

static void print_symbol(struct printer *p, uint64_t address)
{
    struct module *module = space_module_at(p->space, address);
    struct symbol symbol;
    if (!module || !module_symbol_at(module, address, &symbol))
        return;
    writer_printf(&p->out, " <%s", name_of_symbol(p->space->arena, symbol.name));
    if (address != symbol.address)
        writer_printf(&p->out, "+%lu", address - symbol.address);
    writer_puts(&p->out, ">");
}

// A Crystal String is a type ID, its size in bytes, its length, and then the bytes.
static void print_crystal_string(struct printer *p, struct typed_object object)
{
    uint64_t size;
    if (text_equal(die_name(type_resolve(object.type)), "String") &&
        memory_read_uint(object.memory, object.address + 4, 4, &size)) {
        writer_puts(&p->out, " ");
        print_string(p, object.memory, object.address + 12, size, false);
    }
}

static void print_pointer(struct printer *p, struct typed_object object)
{
    uint64_t address = 0;
    if (!read_bytes(p, object, &address, p->space->arch->word_size))
        return;
    struct typed_object target = {
        .memory = &p->space->memory, .address = address, .type = die_type(object.type)};
    if (die_tag(object.type) != DW_TAG_pointer_type) {
        writer_printf(&p->out, "@%#lx: ", address);
        p->depth++;
        print_object(p, target);
        p->depth--;
        return;
    }
    writer_printf(&p->out, "%#lx", address);
    print_symbol(p, address);
    if (address && p->language == LANGUAGE_CRYSTAL) {
        print_crystal_string(p, target);
    } else if (address && type_is_character(target.type)) {
        writer_puts(&p->out, " ");
        print_string(p, target.memory, address, UINT64_MAX, true);
    }
}

static void print_array(struct printer *p, struct typed_object array)
{
    struct typed_object element = {
        .memory = array.memory, .address = array.address, .type = die_type(array.type)};
    uint64_t step = type_size(element.type), count = step ? type_size(array.type) / step : 0;
    if (count && type_is_character(element.type)) {
        if (read_bytes(p, array, &(char){0}, 1))
            print_string(p, array.memory, array.address, count, true);
        return;
    }
    writer_puts(&p->out, "{");
    for (uint64_t i = 0; i < min_u64(count, VALUE_ELEMENT_LIMIT); i++, element.address += step) {
        writer_puts(&p->out, i ? ", " : "");
        print_object(p, element);
    }
    writer_puts(&p->out, count == 0 || count > VALUE_ELEMENT_LIMIT ? "...}" : "}");
}

// Library strings are a pointer and a length, in one order or the other.
static bool print_library_string(struct printer *p, struct typed_object object)
{
    static const struct {
        const char *type, *member; // the member tells layouts of one name apart
        unsigned pointer_word;
    } strings[] = {
        {"basic_string<char,", "_M_string_length", 0},
        {"basic_string_view<char,", "_M_len", 1},
        {"&str", "data_ptr", 0},
        {"string", "str", 0},
    };
    const char *name = die_name(object.type);
    unsigned word = p->space->arch->word_size;
    for (size_t i = 0; i < COUNT(strings); i++) {
        if (!text_starts_with(name, strings[i].type) || (i == 3 && p->language != LANGUAGE_GO))
            continue;
        uint64_t pointer_at = object.address + strings[i].pointer_word * word, pointer, length;
        uint64_t length_at = object.address + (1 - strings[i].pointer_word) * word;
        die_for_each_child (member, object.type) {
            if (die_tag(member) == DW_TAG_member &&
                text_equal(die_name(member), strings[i].member) &&
                memory_read_uint(object.memory, pointer_at, word, &pointer) &&
                memory_read_uint(object.memory, length_at, word, &length)) {
                p->read_any = true;
                print_string(p, &p->space->memory, pointer, length, false);
                return true;
            }
        }
    }
    return false;
}

static void print_bit_field(struct printer *p, struct typed_object field, struct die member,
                            uint64_t bits)
{
    struct attribute from_top = die_attribute(member, DW_AT_bit_offset); // before DWARF 4
    uint64_t first = die_attribute(member, DW_AT_data_bit_offset).number;
    if (from_top.form)
        first = die_attribute(member, DW_AT_byte_size).number * 8 - from_top.number - bits;
    unsigned __int128 raw = 0;
    field.address += first / 8;
    if (bits > 64 || !read_bytes(p, field, &raw, (first % 8 + bits + 7) / 8))
        return;
    struct die type = type_resolve(field.type);
    uint64_t high = (uint64_t)(raw >> first % 8) << (64 - bits);
    uint64_t value =
        is_signed_type(type) ? (uint64_t)((int64_t)high >> (64 - bits)) : high >> (64 - bits);
    print_integer(p, type, value, 8);
}

static void print_member(struct printer *p, struct typed_object record, struct die member,
                         uint64_t offset)
{
    struct typed_object field = {
        .memory = record.memory, .address = record.address + offset, .type = die_type(member)};
    const char *name = die_name(member);
    uint64_t bits = die_attribute(member, DW_AT_bit_size).number;
    if (die_tag(member) == DW_TAG_inheritance)
        writer_printf(&p->out, "<%s> = ", die_name(type_resolve(field.type)));
    else if (name && !(p->language == LANGUAGE_RUST && text_starts_with(name, "__")))
        writer_printf(&p->out, p->language == LANGUAGE_RUST ? "%s: " : "%s = ", name);
    if (bits)
        print_bit_field(p, field, member, bits);
    else
        print_object(p, field);
}

// A Rust enum: the member of the variant that the discriminant picks, or of the default one.
static bool print_variant(struct printer *p, struct typed_object record, struct die part)
{
    struct die discriminant = attribute_die(die_attribute(part, DW_AT_discr)), chosen = {0};
    uint64_t offset = 0, value = 0;
    unsigned size = (unsigned)type_size(die_type(discriminant));
    if (die_exists(discriminant) &&
        !(member_offset(discriminant, &offset) &&
          memory_read_uint(record.memory, record.address + offset, size, &value)))
        return false;
    die_for_each_child (variant, part) {
        struct attribute own = die_attribute(variant, DW_AT_discr_value);
        if (die_tag(variant) == DW_TAG_variant &&
            (own.form ? zero_extend(own.number, size) == value : !die_exists(chosen)))
            chosen = die_first_child(variant);
    }
    if (!member_offset(chosen, &offset) || !die_exists(chosen))
        return false;
    p->read_any = true;
    print_object(p, (struct typed_object){.memory = record.memory,
                                          .address = record.address + offset,
                                          .type = die_type(chosen)});
    return true;
}

static void print_record(struct printer *p, struct typed_object record)
{
    bool is_rust = p->language == LANGUAGE_RUST;
    const char *name = is_rust ? die_name(record.type) : NULL, *closing = NULL;
    name = name && name[0] != '(' ? name : "";
    die_for_each_child (member, record.type) {
        unsigned tag = die_tag(member);
        uint64_t offset;
        if (tag == DW_TAG_variant_part && is_rust && print_variant(p, record, member))
            return;
        if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) || !member_offset(member, &offset))
            continue;
        bool is_tuple = is_rust && text_starts_with(die_name(member), "__");
        if (closing)
            writer_puts(&p->out, ", ");
        else
            writer_printf(&p->out, "%s%s", name, is_tuple ? "(" : *name ? " {" : "{");
        closing = closing ? closing : is_tuple ? ")" : "}";
        print_member(p, record, member, offset);
        if (p->budget == 0)
            break;
    }
    writer_puts(&p->out, closing ? closing : is_rust ? name : "{<No data fields>}");
}

static void print_object(struct printer *p, struct typed_object object)
{
    object.type = type_resolve(object.type);
    unsigned tag = die_tag(object.type);
    bool is_record = type_is_record(object.type);
    uint64_t size = type_size(object.type);
    p->budget -= p->budget > 0;
    if (is_record && print_library_string(p, object))
        return;
    if (tag == DW_TAG_base_type || tag == DW_TAG_enumeration_type) {
        print_scalar(p, object);
    } else if (tag == DW_TAG_pointer_type ||
               (type_is_pointer(object.type) && p->depth < VALUE_DEPTH_LIMIT)) {
        print_pointer(p, object);
    } else if (p->depth >= VALUE_DEPTH_LIMIT || p->budget == 0 ||
               (is_record ? size > VALUE_RECORD_LIMIT ||
                                die_attribute(object.type, DW_AT_declaration).form
                          : tag != DW_TAG_array_type)) {
        p->read_any |= memory_read(object.memory, object.address, &(char){0}, 1);
        writer_puts(&p->out, is_record || tag == DW_TAG_array_type ? "{...}" : "...");
    } else {
        p->depth++;
        (is_record ? print_record : print_array)(p, object);
        p->depth--;
    }
}

const char *value_text(struct arena *arena, struct variable *variable)
{
    struct die function = variable->frame->place->function;
    struct printer p = {
        .space = variable->space,
        .out = writer_to_arena(arena),
        .language = die_exists(function) ? function.unit->language : LANGUAGE_C,
        .budget = MEMBER_BUDGET,
    };
    if (!die_exists(type_resolve(variable->type)))
        return NULL;
    print_object(&p, (struct typed_object){
                         .memory = &variable->memory, .address = 0, .type = variable->type});
    return p.read_any ? writer_text(&p.out) : NULL;
}
