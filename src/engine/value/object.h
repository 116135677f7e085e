/* object.h: a typed value in a target: a type, and the memory and address where it lies.
 *
 * An object is a small value that reads nothing until it is asked. Every function takes and may
 * return the null object, so a chain of questions needs one check, at its end. These functions see
 * a type as its compiler laid it out; contents.h sees a container as its user does.
 *
 * Memory: the space's arena. Signals: safe. */
#pragma once

#include "engine/value/types.h"

struct object {
    struct space *space; // NULL in the null object
    struct value_type type;
    struct memory *memory; // the space's, or a variable's own pieces; NULL for `bits`
    uint64_t address;
    uint64_t bits;
    uint8_t bit_offset, bit_size; // of a bit field
    enum language language;
};

static inline bool object_exists(struct object object)
{
    return object.space != NULL;
}

// Whether `address` is one of the process's.
static inline bool object_has_address(struct object object)
{
    return object.space && object.memory == &object.space->memory;
}

static inline enum type_kind object_kind(struct object object)
{
    return object.space ? type_kind(object.type) : TYPE_VOID;
}

static inline uint64_t object_size(struct object object)
{
    return object.space ? value_type_size(object.space, object.type) : 0;
}

// These take the space and the language from `beside`. Without a type, object_at gives null.
struct object object_at(struct object beside, struct value_type type, uint64_t address);
struct object object_holding(struct object beside, struct value_type type, uint64_t bits);

// One that cannot be read, as if it were optimised away.
struct object object_unknown(struct object beside, struct value_type type);

// The bytes `offset` into an object, taken as another type.
struct object object_within(struct object object, uint64_t offset, struct value_type type);

bool object_read(struct object object, void *out, size_t size);

// Of an integer, enum, pointer or reference of up to 8 bytes. A signed one is extended.
bool object_integer(struct object object, uint64_t *out);

// The entry that defines its struct, even where its own unit only declares that.
struct die object_definition(struct object object);
const struct dwarf_record *object_record(struct object object);

struct object object_field(struct object record, const struct dwarf_member *member);

// Looks in base classes and anonymous members too. `path` may be "a.b", and "a.b|c" takes the first
// of two that there is.
struct object object_member(struct object record, const char *path);

static inline bool object_member_integer(struct object record, const char *path, uint64_t *out)
{
    return object_integer(object_member(record, path), out);
}

// The first scalar or pointer inside any number of wrapping structs.
struct object object_first_scalar(struct object object);

// What a pointer or a reference leads to, by its static type.
struct object object_target(struct object pointer);

// The target of a reference; any other object as it is.
struct object object_referent(struct object object);

// Of an array, or counted from where a pointer points. There is no check of bounds.
struct object object_element(struct object object, uint64_t index);
