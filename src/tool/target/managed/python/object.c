#include "tool/target/managed/python/object.h"

#include "engine/base/text.h"
#include "tool/support/encoding.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    NAME_LIMIT = 4096,
    SHOWN_CHARACTERS = 200,
    TYPE_NAME_SIZE = 128,
    HEAP_TYPE = 1 << 9,
    TYPE_OF_TYPES = 31, // the bit in tp_flags
    DIGIT_BITS = 30,
    SHOWN_DIGITS = 4,
};

struct python_type {
    char name[TYPE_NAME_SIZE];
    bool is_builtin;
};

// A str's or a bytes' elements.
struct characters {
    uint64_t address, count;
    unsigned width;
};

static bool read_type(struct peek *p, const struct python_layout *layout, uint64_t object,
                      struct python_type *out)
{
    uint64_t type = peek_word(p, object + layout->object_type);
    uint64_t metatype = peek_word(p, type + layout->object_type);
    uint64_t name = peek_word(p, type + layout->type_name);
    *out =
        (struct python_type){.is_builtin = !(peek_word(p, type + layout->type_flags) & HEAP_TYPE)};
    return peek_expect(p, peek_word(p, metatype + layout->type_flags) >> TYPE_OF_TYPES & 1) &&
           peek_expect(p, p->space->memory.read(&p->space->memory, name, out->name,
                                                sizeof out->name - 1) > 0);
}

bool python_is_a(struct space *space, const struct python_layout *layout, uint64_t object,
                 const char *type)
{
    struct python_type found;
    return read_type(&(struct peek){.space = space}, layout, object, &found) && found.is_builtin &&
           text_equal(found.name, type);
}

static struct characters characters_of(struct peek *p, const struct python_layout *layout,
                                       uint64_t text)
{
    unsigned interned_bits = layout->free_threaded && layout->minor >= 14 ? 8 : 2;
    uint64_t state = peek_uint(p, text + layout->text_state, 4) >> interned_bits;
    unsigned width = state & 7;
    bool is_compact = state & 8, is_ascii = state & 16;
    peek_expect(p, width == 1 || width == 2 || width == 4);
    uint64_t data = text + (is_compact && is_ascii ? layout->ascii_data : layout->wide_data);
    return (struct characters){.address = is_compact ? data : peek_word(p, data),
                               .count = peek_word(p, text + layout->text_length),
                               .width = width};
}

static uint32_t character_at(struct peek *p, struct characters text, uint64_t index)
{
    return (uint32_t)peek_uint(p, text.address + index * text.width, text.width);
}

const char *python_text(struct peek *p, const struct python_layout *layout, uint64_t object)
{
    struct characters text = characters_of(p, layout, object);
    struct writer w = writer_to_arena(p->space->arena);
    peek_expect(p, text.count <= NAME_LIMIT && python_is_a(p->space, layout, object, "str"));
    for (uint64_t i = 0; i < text.count && !p->failed; i++) {
        uint32_t character = character_at(p, text, i);
        if (character >= 0xdc80 && character <= 0xdcff) // a byte of a path that is not UTF-8
            writer_put(&w, &(char){(char)character}, 1);
        else
            utf8_write_character(&w, character);
    }
    return writer_text(&w);
}

static void write_quoted(struct peek *p, struct writer *w, struct characters text, bool is_bytes)
{
    static const char escaped[] = "\\'\n\r\t", letters[] = "\\'nrt";
    writer_puts(w, is_bytes ? "b'" : "'");
    for (uint64_t i = 0; i < min_u64(text.count, SHOWN_CHARACTERS); i++) {
        uint32_t c = character_at(p, text, i);
        const char *escape = c && c < 0x80 ? strchr(escaped, (int)c) : NULL;
        if (escape)
            writer_printf(w, "\\%c", letters[escape - escaped]);
        else if (character_is_control(c) || (is_bytes && c >= 0x80) || c - 0xd800 < 0x800)
            writer_printf(w, c < 0x100 ? "\\x%02x" : "\\u%04x", c);
        else
            utf8_write_character(w, c);
    }
    writer_puts(w, text.count > SHOWN_CHARACTERS ? "'..." : "'");
}

// The number of digits, negative for a negative number.
static int64_t signed_size(struct peek *p, const struct python_layout *layout, uint64_t number)
{
    uint64_t tag = peek_word(p, number + layout->int_tag);
    return layout->minor < 12 ? (int64_t)tag : (1 - (int64_t)(tag & 3)) * (int64_t)(tag >> 3);
}

static bool write_int(struct peek *p, struct writer *w, const struct python_layout *layout,
                      uint64_t number)
{
    int64_t size = signed_size(p, layout, number);
    if (size < -SHOWN_DIGITS || size > SHOWN_DIGITS)
        return false;
    unsigned __int128 value = 0;
    for (uint64_t i = (uint64_t)llabs(size); i-- > 0;)
        value = value << DIGIT_BITS | peek_uint(p, number + layout->int_digits + 4 * i, 4);
    const uint64_t half = UINT64_C(10000000000000000000);
    writer_puts(w, size < 0 ? "-" : "");
    if (value >= half)
        writer_printf(w, "%lu%019lu", (uint64_t)(value / half), (uint64_t)(value % half));
    else
        writer_printf(w, "%lu", (uint64_t)value);
    return true;
}

static void write_float(struct writer *w, uint64_t bits)
{
    double value;
    char text[32];
    memcpy(&value, &bits, sizeof value);
    for (int digits = 15; digits <= 17; digits++) // the fewest that give the value back
        if (snprintf(text, sizeof text, "%.*g", digits, value) > 0 && strtod(text, NULL) == value)
            break;
    writer_printf(w, "%s%s", text, strpbrk(text, ".en") ? "" : ".0");
}

static bool write_simple(struct peek *p, struct writer *w, const struct python_layout *layout,
                         uint64_t object, const char *type)
{
    if (text_equal(type, "int"))
        return write_int(p, w, layout, object);
    if (text_equal(type, "NoneType")) {
        writer_puts(w, "None");
    } else if (text_equal(type, "bool")) {
        writer_puts(w, signed_size(p, layout, object) ? "True" : "False");
    } else if (text_equal(type, "float")) {
        write_float(w, peek_word(p, object + layout->float_value));
    } else if (text_equal(type, "str")) {
        write_quoted(p, w, characters_of(p, layout, object), false);
    } else if (text_equal(type, "bytes")) {
        uint64_t count = peek_word(p, object + layout->item_count);
        write_quoted(
            p, w,
            (struct characters){.address = object + layout->bytes_data, .count = count, .width = 1},
            true);
    } else if (text_equal(type, "tuple") || text_equal(type, "list")) {
        writer_printf(w, "<%s of %lu>", type, peek_word(p, object + layout->item_count));
    } else {
        return false;
    }
    return true;
}

const char *python_repr(struct space *space, const struct python_layout *layout, uint64_t object)
{
    struct peek p = {.space = space};
    struct writer w = writer_to_arena(space->arena);
    struct python_type type;
    if (!read_type(&p, layout, object, &type))
        return NULL;
    if (!type.is_builtin || !write_simple(&p, &w, layout, object, type.name))
        writer_printf(&w, "<%s at %#lx>", type.name, object);
    return p.failed ? NULL : writer_text(&w);
}
