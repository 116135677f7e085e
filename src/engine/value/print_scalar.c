// Numbers, strings and pointers, as gdb spells them.
#include "engine/base/decimal.h"
#include "engine/base/text.h"
#include "engine/module/names.h"
#include "engine/value/printer.h"

void print_absence(struct printer *p, struct object object)
{
    writer_puts(&p->out, !object_has_address(object) ? "<optimized out>"
                         : snapshot_left_out(object.space->snapshot, object.address)
                             ? "<not saved>"
                             : "<unreadable>");
}

static void print_missing_text(struct printer *p, struct object first)
{
    if (object_has_address(first) && snapshot_left_out(first.space->snapshot, first.address))
        print_absence(p, first);
    else
        writer_printf(&p->out, "<error: Cannot access memory at address %#lx>", first.address);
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

static void print_bytes(struct writer *out, const char *text, size_t size)
{
    for (size_t i = 0; i < size;) {
        uint32_t character;
        size_t width = text_decode_utf8(text + i, size - i, &character);
        if (width > 1 && !character_is_control(character)) {
            writer_put(out, text + i, width);
            i += width;
        } else {
            print_character(out, (uint8_t)text[i++], '"');
        }
    }
}

// UTF-16 or UTF-32.
static void print_wide_characters(struct writer *out, struct bytes text, unsigned unit)
{
    for (struct cursor c = cursor_over(text); cursor_left(&c);) {
        uint64_t code = cursor_uint(&c, unit);
        struct cursor next = c;
        uint64_t low = cursor_uint(&next, unit);
        if (unit == 2 && code >> 10 == 0x36 && low >> 10 == 0x37) {
            code = 0x10000 + ((code & 0x3ff) << 10) + (low & 0x3ff);
            c = next;
        }
        if (code < 0x80) {
            print_character(out, (uint8_t)code, '"');
        } else if (code > 0x10ffff || code >> 11 == 0x1b || character_is_control((uint32_t)code)) {
            writer_printf(out, "\\x%lx", code);
        } else {
            int following = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
            writer_put(out, &(char){(char)(0xff80 >> following | code >> 6 * following)}, 1);
            while (following-- > 0)
                writer_put(out, &(char){(char)(0x80 | (code >> 6 * following & 0x3f))}, 1);
        }
    }
}

void print_string(struct printer *p, struct object first, uint64_t count, bool ends_at_nul)
{
    enum { BYTES_PER_VALUE = 64 }; // of the budget
    uint64_t unit = object_size(first), limit = p->request->limits->text;
    if (unit != 1 && unit != 2 && unit != 4) {
        writer_puts(&p->out, "...");
        return;
    }
    // Most strings are short, so room for a long one is made only when it is needed.
    char room[256], *text = room;
    size_t size = 0, end = 0;
    for (uint64_t wanted = min_u64(min_u64(count, limit + 1), sizeof room / unit); text;) {
        size = first.memory ? first.memory->read(first.memory, first.address, text, wanted * unit)
                            : wanted * unit * object_read(first, text, wanted * unit);
        size /= unit;
        end = ends_at_nul && unit == 1 ? strnlen(text, size) : size;
        if (end < wanted || wanted == min_u64(count, limit + 1))
            break;
        wanted = min_u64(min_u64(count, limit + 1), wanted * 8);
        text = arena_alloc(p->space->arena, wanted * unit);
    }
    if (!text || (size == 0 && count)) {
        if (object_has_address(first))
            print_missing_text(p, first);
        else
            print_absence(p, first);
        return;
    }
    size_t shown = min_u64(end, limit);
    p->read_any = true;
    p->budget -= min_u64(p->budget, shown / BYTES_PER_VALUE);
    writer_puts(&p->out, "\"");
    if (unit == 1)
        print_bytes(&p->out, text, shown);
    else
        print_wide_characters(&p->out, (struct bytes){(const uint8_t *)text, shown * unit},
                              (unsigned)unit);
    writer_puts(&p->out, shown < end || (end == size && size < count) ? "\"..." : "\"");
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

// What precedes an enumerator's own name, such as "draw::" or "draw::Colour::".
static const char *enumerator_scope(struct object object)
{
    struct arena *arena = object.space->arena;
    struct die type = object.type.die;
    if (object.language != LANGUAGE_CPP && object.language != LANGUAGE_RUST)
        return "";
    bool is_scoped = die_attribute(type, DW_AT_enum_class).number && die_name(type);
    return name_in_scope_of(arena, type,
                            is_scoped ? arena_printf(arena, "%s::", die_name(type)) : "");
}

static void print_enumeration(struct printer *p, struct object object, uint64_t value)
{
    struct die type = object.type.die;
    const char *scope = enumerator_scope(object);
    unsigned size = (unsigned)object_size(object);
    uint64_t extended = value;
    value = zero_extend(value, size);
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
        writer_printf(&p->out, type_is_signed(object.type) ? "%ld" : "%lu", extended);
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

static void print_integer(struct printer *p, struct object object, uint64_t value)
{
    unsigned encoding = type_encoding(object.type);
    if (die_tag(object.type.die) == DW_TAG_enumeration_type) {
        print_enumeration(p, object, value);
    } else if (encoding == DW_ATE_boolean && value <= 1) {
        writer_puts(&p->out, value ? "true" : "false");
    } else {
        writer_printf(&p->out, type_is_signed(object.type) ? "%ld" : "%lu", value);
        if (type_is_byte_character(object.type) || (encoding == DW_ATE_UTF && value < 0x80)) {
            writer_puts(&p->out, " '");
            print_character(&p->out, (uint8_t)value, '\'');
            writer_puts(&p->out, "'");
        } else if (encoding == DW_ATE_UTF && object_size(object) > 1) {
            writer_puts(&p->out, " '");
            print_wide_characters(&p->out, (struct bytes){(const uint8_t *)&value, 4}, 4);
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

static void print_pointer(struct printer *p, struct object pointer, uint64_t address)
{
    writer_printf(&p->out, "%#lx", address);
    print_symbol(p, address);
    if (address && type_is_byte_character(type_inside(pointer.type)) &&
        pointer.language != LANGUAGE_CRYSTAL) {
        writer_puts(&p->out, " ");
        print_string(p, object_target(pointer), UINT64_MAX, true);
    }
}

void print_scalar(struct printer *p, struct object object)
{
    uint8_t bytes[32] = {0};
    uint64_t size = object_size(object), value;
    enum type_kind kind = object_kind(object);
    struct die type = object.type.die;
    if (kind == TYPE_FUNCTION) {
        p->read_any = true;
        print_pointer(p, object_holding(object, type_built_in(0, 0), 0), object.address);
        return;
    }
    if (size == 0 || size > sizeof bytes) {
        writer_puts(&p->out, size ? "..." : "()");
        return;
    }
    bool is_word = kind != TYPE_FLOAT && (size <= 8 || object.bit_size);
    if (is_word ? !object_integer(object, &value) : !object_read(object, bytes, size)) {
        print_absence(p, object);
        return;
    }
    p->read_any = true;
    unsigned __int128 wide;
    memcpy(&wide, bytes, sizeof wide);
    if (is_word) {
        (kind == TYPE_POINTER ? print_pointer : print_integer)(p, object, value);
    } else if (type_encoding(object.type) == DW_ATE_complex_float) {
        print_float(p, type, (struct bytes){bytes, size / 2});
        writer_puts(&p->out, " + ");
        print_float(p, type, (struct bytes){bytes + size / 2, size / 2});
        writer_puts(&p->out, "i");
    } else if (kind == TYPE_FLOAT) {
        print_float(p, type, (struct bytes){bytes, size});
    } else {
        print_wide_integer(&p->out, wide, type_is_signed(object.type));
    }
}
