/* type.h: types and methods, in the one form that all three of their sources are read into.
 *
 * The sources are the runtime's structures (loaded.h), an assembly's metadata (signature.h) and an
 * AOT image's references (aot.h). Any of them may be circular, so each question gets a budget of
 * types, and NULL stands for a type that is damaged or beyond it. */
#pragma once

#include "engine/base/writer.h"
#include "tool/target/managed/mono/assembly.h"

// ECMA-335, II.23.1.16.
enum element {
    ELEMENT_VOID = 1,
    ELEMENT_BOOL,
    ELEMENT_CHAR,
    ELEMENT_I1,
    ELEMENT_U1,
    ELEMENT_I2,
    ELEMENT_U2,
    ELEMENT_I4,
    ELEMENT_U4,
    ELEMENT_I8,
    ELEMENT_U8,
    ELEMENT_R4,
    ELEMENT_R8,
    ELEMENT_STRING,
    ELEMENT_POINTER,
    ELEMENT_BY_REFERENCE,
    ELEMENT_VALUE,
    ELEMENT_CLASS,
    ELEMENT_CLASS_PARAMETER,
    ELEMENT_ARRAY,
    ELEMENT_INSTANCE,
    ELEMENT_TYPED_REFERENCE,
    ELEMENT_NATIVE_INT = 0x18,
    ELEMENT_NATIVE_UINT,
    ELEMENT_FUNCTION_POINTER = 0x1b,
    ELEMENT_OBJECT,
    ELEMENT_VECTOR,
    ELEMENT_METHOD_PARAMETER,
    ELEMENT_REQUIRED_MODIFIER,
    ELEMENT_OPTIONAL_MODIFIER,
};

typedef VECTOR(const struct type *) types;

struct type {
    enum element element; // never ELEMENT_INSTANCE: an instance is its definition with arguments
    const char *name;     // with its namespace and nesting; NULL if that is missing
    struct assembly *assembly; // that defines it at `row`; or NULL
    uint32_t row;
    types arguments;
    // What an array holds or a pointer points to. For a parameter of code that several instances
    // share, what they are all passed as; NULL means any reference.
    const struct type *inner;
    unsigned number; // an array's rank, or a parameter's position
};

struct method {
    const struct type *owner; // or NULL
    const char *name;         // or NULL
    const char *wrapper;      // the kind, if the runtime made it
    types arguments;
    struct assembly *assembly; // or NULL
    uint32_t row;              // 0 if it has no metadata
};

// Starts a question.
void type_budget_renew(struct mono *mono);
// Call it before following anything that may lead back. False when nothing is left.
bool type_budget_spend(struct mono *mono);

const struct type *type_new(struct mono *mono, struct type type);
const struct type *type_around(struct mono *mono, enum element element, const struct type *inner,
                               unsigned number);
const struct type *type_instance(struct mono *mono, const struct type *definition, types arguments);
// A parameter of shared code. `passed_as` may be NULL.
const struct type *type_shared(struct mono *mono, const struct type *passed_as);

// NULL unless the element is a type by itself, as int and string are.
const struct type *type_built_in(unsigned element);
const struct type *type_built_in_named(const char *name);

// Joins a name to the type or else the namespace that holds it. NULL if a part is NULL.
const char *type_qualify(struct mono *mono, const char *holder, bool is_nested, const char *name);

bool type_is_parameter(const struct type *type);
void type_write(struct writer *w, const struct type *type);

// As Mono spells it: Namespace.Outer/Inner<int>:Name<string>. NULL if too little is known.
const char *method_full_name(struct arena *arena, const struct method *method);
