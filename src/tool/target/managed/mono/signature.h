/* signature.h: types and methods as an assembly's metadata declares them.
 *
 * A reference to another assembly is followed if that was loaded; if not, the type has a name but
 * no definition. */
#pragma once

#include "tool/target/managed/mono/type.h"

struct signature {
    bool has_this;
    unsigned generic_count;
    const struct type *result;
    types parameters;
};

// Takes the token of a TypeDef, TypeRef or TypeSpec.
const struct type *declared_type(struct mono *mono, struct assembly *assembly, uint32_t token);

// Takes the token of a MethodDef, MemberRef or MethodSpec.
bool declared_method(struct mono *mono, struct assembly *assembly, uint32_t token,
                     struct method *out);

// With the method's type arguments, and its owner's, in the places of their parameters.
bool signature_of(struct mono *mono, const struct method *method, struct signature *out);
const struct type *field_type(struct mono *mono, const struct type *owner, uint32_t field_row);

// NULL if the metadata has none. The first parameter is number 1.
const char *parameter_name(const struct method *method, unsigned number);

bool type_is_enum(const struct type *type);
