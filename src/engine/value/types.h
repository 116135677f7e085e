/* types.h: the type of a value: one that DWARF describes, or one that an expression makes of it.
 *
 * Signals: safe. */
#pragma once

#include "engine/dwarf/record.h"
#include "engine/unwind/space.h"

struct value_type {
    struct die declared;    // for its name
    struct die die;         // without typedefs and qualifiers; null for void or a built-in scalar
    uint8_t encoding, size; // of a built-in scalar: a DW_ATE_ and its bytes
    uint8_t dimensions;     // of the array, that have been indexed already
    uint8_t pointers;       // to all of that
    uint32_t length;        // of an array of all of that, which an expression made; or 0
};

enum type_kind {
    TYPE_VOID,
    TYPE_INTEGER, // also characters, booleans and enums
    TYPE_FLOAT,   // also complex numbers
    TYPE_POINTER,
    TYPE_REFERENCE,
    TYPE_ARRAY,
    TYPE_RECORD,
    TYPE_FUNCTION,
    TYPE_OTHER,
};

struct value_type type_of(struct die declared);

static inline struct value_type type_built_in(unsigned encoding, unsigned size)
{
    return (struct value_type){.encoding = (uint8_t)encoding, .size = (uint8_t)size};
}

static inline struct value_type type_pointer_to(struct value_type type)
{
    type.pointers += type.pointers < UINT8_MAX;
    return type;
}

enum type_kind type_kind(struct value_type type);

// The DW_ATE_ of a scalar, or of an enum's own integer; else 0.
unsigned type_encoding(struct value_type type);
bool type_is_signed(struct value_type type);
bool type_is_byte_character(struct value_type type);

// A pointer's target, or an array's element.
struct value_type type_inside(struct value_type type);

// False for an array of no fixed length.
bool type_array_length(struct value_type array, uint64_t *out);

// 0 if it is not known.
uint64_t value_type_size(struct space *space, struct value_type type);
uint64_t type_alignment(struct space *space, struct value_type type);

// Whether it holds no data, as an allocator or a marker does.
bool type_is_empty(struct space *space, struct value_type type);

// A struct's definition, which may be in another unit or module. Else the declaration itself.
struct die type_definition(struct space *space, struct die resolved);

static inline bool type_is_declaration(struct die resolved)
{
    return die_attribute(resolved, DW_AT_declaration).form != 0;
}

// Whether its name, without template arguments, is among `names`, which has spaces between them.
bool type_is_named(struct die resolved, const char *names);
// Whether the namespace `name` is around it, or with `outermost` is the outermost there.
bool type_is_in_namespace(struct die resolved, const char *name, bool outermost);
// Whether it is the standard library's, in C++ or Rust.
bool type_is_standard(struct die resolved);
bool type_is_lambda(struct die resolved);

// As the source would spell it.
const char *type_name(struct arena *arena, struct value_type type);
