#include "tool/target/managed/mono/value.h"

#include "engine/base/decimal.h"
#include "engine/base/text.h"
#include "tool/support/encoding.h"
#include "tool/target/managed/mono/loaded.h"
#include "tool/target/managed/mono/signature.h"

enum { STRING_LIMIT = 200, ANCESTOR_LIMIT = 64, FIELD_IS_STATIC = 0x10 };

static struct row_range fields_of(const struct type *type)
{
    return metadata_owned(&type->assembly->metadata, TYPE_DEF_FIELDS, type->row, TABLE_FIELD);
}

static bool is_static(const struct type *owner, uint32_t field)
{
    return metadata_cell(&owner->assembly->metadata, FIELD_FLAGS, field) & FIELD_IS_STATIC;
}

// An enum's one field, which holds its value. NULL for any other type.
static const struct type *enum_base(struct mono *mono, const struct type *type)
{
    if (type->element != ELEMENT_VALUE || !type_is_enum(type))
        return NULL;
    struct row_range fields = fields_of(type);
    while (fields.first < fields.end && is_static(type, fields.first))
        fields.first++;
    const struct type *base = field_type(mono, type, fields.first);
    return base ? type_built_in(base->element) : NULL;
}

static struct value_shape struct_shape(struct mono *mono, const struct type *type)
{
    enum { EXPLICIT_LAYOUT = 0x10 };
    const struct metadata *md = type->assembly ? &type->assembly->metadata : NULL;
    if (!md || !metadata_cell(md, TYPE_DEF_NAME, type->row))
        return (struct value_shape){SHAPE_UNKNOWN};
    bool is_explicit = metadata_cell(md, TYPE_DEF_FLAGS, type->row) & EXPLICIT_LAYOUT;
    uint32_t layout = metadata_row_with(md, CLASS_LAYOUT_PARENT, type->row);
    uint32_t packing = metadata_cell(md, CLASS_LAYOUT_PACKING, layout);
    struct value_shape whole = {SHAPE_STRUCT, .alignment = 1};
    for (struct row_range fields = fields_of(type); fields.first < fields.end; fields.first++) {
        if (is_static(type, fields.first))
            continue;
        struct value_shape part = shape_of(mono, field_type(mono, type, fields.first));
        uint64_t offset =
            is_explicit ? metadata_cell(md, FIELD_LAYOUT_OFFSET,
                                        metadata_row_with(md, FIELD_LAYOUT_FIELD, fields.first))
                        : align_up(whole.size, part.alignment);
        // A struct with a field out of line is passed in a way of its own.
        if (part.kind == SHAPE_UNKNOWN || offset % part.alignment ||
            (packing && packing < part.alignment))
            return (struct value_shape){SHAPE_UNKNOWN};
        whole.size = max_u64(whole.size, offset + part.size);
        whole.alignment = max_u64(whole.alignment, part.alignment);
    }
    whole.size = max_u64(whole.size, metadata_cell(md, CLASS_LAYOUT_SIZE, layout));
    whole.size = align_up(max_u64(whole.size, 1), whole.alignment);
    return whole;
}

struct value_shape shape_of(struct mono *mono, const struct type *type)
{
    static const uint8_t sizes[] = {[ELEMENT_BOOL] = 1, 2, 1, 1, 2, 2, 4, 4, 8, 8, 4, 8};
    unsigned word = mono->word;
    switch (type ? type->element : ELEMENT_VOID) {
    case ELEMENT_BOOL ... ELEMENT_R8:
        return (struct value_shape){.kind =
                                        type->element >= ELEMENT_R4 ? SHAPE_FLOAT : SHAPE_INTEGER,
                                    .size = sizes[type->element],
                                    .alignment = min_u64(sizes[type->element], word)};
    case ELEMENT_POINTER:
    case ELEMENT_BY_REFERENCE:
    case ELEMENT_NATIVE_INT:
    case ELEMENT_NATIVE_UINT:
        return (struct value_shape){.kind = SHAPE_INTEGER, .size = word, .alignment = word};
    case ELEMENT_VALUE: {
        const struct type *base = enum_base(mono, type);
        return base ? shape_of(mono, base) : struct_shape(mono, type);
    }
    case ELEMENT_VOID:
    case ELEMENT_TYPED_REFERENCE:
        return (struct value_shape){SHAPE_UNKNOWN};
    default:
        if (!type_is_parameter(type) || !type->inner)
            return (struct value_shape){.kind = SHAPE_REFERENCE, .size = word, .alignment = word};
        struct value_shape shared =
            shape_of(mono, type->inner); // code for any struct has its own ways
        return shared.kind == SHAPE_INTEGER ? shared : (struct value_shape){SHAPE_UNKNOWN};
    }
}

static void write_character(struct writer *w, uint32_t character, char quote)
{
    static const char plain[] = "\n\r\t\\", escaped[] = "nrt\\";
    const char *special = character && character < 0x80 ? strchr(plain, (int)character) : NULL;
    if (special || character == (uint32_t)quote)
        writer_printf(w, "\\%c", special ? escaped[special - plain] : quote);
    else if (character_is_control(character) || (character >= 0xd800 && character < 0xe000))
        writer_printf(w, "\\u%04x", character);
    else
        utf8_write_character(w, character);
}

static bool write_string(struct mono *mono, struct writer *w, uint64_t object)
{
    uint16_t units[STRING_LIMIT + 1] = {0};
    uint64_t length = mono_uint(mono, object + 2 * mono->word, 4);
    size_t shown = min_u64(length, STRING_LIMIT);
    if (length > INT32_MAX ||
        !memory_read(&mono->space->memory, object + 2 * mono->word + 4, units, shown * 2))
        return false;
    writer_puts(w, "\"");
    for (size_t i = 0; i < shown; i++) {
        if (units[i] >> 10 == 0x36 && units[i + 1] >> 10 == 0x37) // a lone surrogate is escaped
            utf8_write_utf16(w, &units[i++], 2);
        else
            write_character(w, units[i], '"');
    }
    writer_puts(w, length > shown ? "\"..." : "\"");
    return true;
}

// True also where that cannot be told.
static bool may_descend_from(struct mono *mono, uint64_t class, const struct type *declared)
{
    enum { INTERFACE = 0x20 };
    if (!declared->assembly || !declared->name ||
        metadata_cell(&declared->assembly->metadata, TYPE_DEF_FLAGS, declared->row) & INTERFACE)
        return true;
    for (int i = 0; class && i < ANCESTOR_LIMIT; i++) {
        type_budget_renew(mono);
        const struct type *ancestor = loaded_class(mono, class);
        if (ancestor && (text_equal(ancestor->name, declared->name) ||
                         text_ends_with(ancestor->name, ".TransparentProxy")))
            return true;
        class = mono_word(mono, class + mono->layout.class_parent);
    }
    return false;
}

static bool write_object(struct mono *mono, struct writer *w, const struct type *declared,
                         uint64_t object)
{
    enum { COLLECTOR_BITS = 3 };
    uint64_t class = mono_word(mono, mono_word(mono, object) & ~(uint64_t)COLLECTOR_BITS);
    const struct type *type = object % mono->word ? NULL : loaded_class(mono, class);
    if (!type)
        return false;
    if (declared->element == ELEMENT_CLASS
            ? !may_descend_from(mono, class, declared)
            : declared->element != ELEMENT_OBJECT && !type_is_parameter(declared) &&
                  declared->element != type->element)
        return false;
    if (type->element == ELEMENT_STRING)
        return write_string(mono, w, object);
    writer_puts(w, "<");
    type_write(w, type);
    writer_puts(w, ">");
    return true;
}

static const char *enum_name(const struct type *type, uint64_t bits, unsigned size)
{
    const struct metadata *md = &type->assembly->metadata;
    for (struct row_range fields = fields_of(type); fields.first < fields.end; fields.first++) {
        uint32_t constant = metadata_row_with(md, CONSTANT_PARENT, fields.first << 2);
        struct cursor value = metadata_blob(md, CONSTANT_VALUE, constant);
        if (constant && cursor_uint(&value, size) == bits && !value.failed)
            return metadata_string(md, FIELD_NAME, fields.first);
    }
    return NULL;
}

static void write_number(struct writer *w, enum element element, uint64_t bits, unsigned size)
{
    struct binary_float number;
    if (element == ELEMENT_BOOL && bits <= 1) {
        writer_puts(w, bits ? "true" : "false");
    } else if (element == ELEMENT_CHAR) {
        writer_printf(w, "%lu '", bits);
        write_character(w, bits, '\'');
        writer_puts(w, "'");
    } else if (element > ELEMENT_R8) {
        writer_printf(w, "0x%lx", bits);
    } else if (element >= ELEMENT_R4 &&
               binary_float_decode((struct bytes){(const uint8_t *)&bits, size}, false, &number)) {
        decimal_write_general(w, &number, number.round_trip_digits);
    } else if (element != ELEMENT_BOOL && element % 2 == ELEMENT_I1 % 2) {
        writer_printf(w, "%ld", sign_extend(bits, size));
    } else {
        writer_printf(w, "%lu", bits);
    }
}

const char *managed_value_text(struct mono *mono, const struct type *type, uint64_t bits)
{
    struct value_shape shape = shape_of(mono, type);
    struct writer w = writer_to_arena(mono->arena);
    bits = zero_extend(bits, min_u64(shape.size, sizeof bits));
    if (shape.kind == SHAPE_UNKNOWN || shape.kind == SHAPE_STRUCT)
        return shape.kind == SHAPE_STRUCT ? "{...}" : NULL;
    if (shape.kind == SHAPE_REFERENCE)
        return !bits ? "null" : write_object(mono, &w, type, bits) ? writer_text(&w) : NULL;
    if (type_is_parameter(type))
        type = type->inner;
    const struct type *base = enum_base(mono, type);
    const char *name = base ? enum_name(type, bits, shape.size) : NULL;
    if (name)
        return name;
    write_number(&w, (base ? base : type)->element, bits, shape.size);
    return writer_text(&w);
}
