/* dynamic.h: the class that a C++ object really has, by its vtable (the Itanium ABI).
 *
 * Signals: safe. */
#pragma once

#include "engine/value/object.h"

struct vtable_class {
    const char *name;
    int64_t offset_to_top; // from the part that points to this vtable to the whole object
    struct die type;       // only after object_dynamic; null if no debug info has it
    bool sought_type;
};

// The class whose objects hold this word as their vtable pointer; NULL if it is no such word.
// It needs no debug info, and no symbols unless the program was built without RTTI.
const struct vtable_class *vtable_class_at(struct space *space, uint64_t vtable_pointer);

// The whole object that this is a base of; else the object itself. *name, unless it is NULL, gets
// the whole's class if that is another one, even where its members are not known; else NULL.
struct object object_dynamic(struct object object, const char **name);

// The class that the function at an address is a method of; or the null die.
struct die class_of_method_at(struct space *space, uint64_t address);
