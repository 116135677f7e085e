/* vm.h: the tables in which HotSpot describes itself: gHotSpotVMStructs and its kin.
 *
 * A name is "Type::_field" for a field's offset or a static's address, "Type" for a type's size,
 * or that of a constant. Where versions differ, "A|B" takes the first that is there. */
#pragma once

#include "engine/base/map.h"
#include "tool/target/managed/peek.h"

struct vm {
    struct space *space;
    struct map values; // by the hash of a name
    unsigned version;  // of Java
};

// False if the tables cannot be read.
bool vm_open(struct vm *vm, struct space *space, struct module *libjvm);

bool vm_has(const struct vm *vm, const char *name);

// Fails the peek if there is no such name.
uint64_t vm_value(struct peek *p, const struct vm *vm, const char *name);

// Reads a field of `size` bytes; or with `object` 0, a static.
static inline uint64_t vm_field(struct peek *p, const struct vm *vm, uint64_t object,
                                const char *name, unsigned size)
{
    return peek_uint(p, object + vm_value(p, vm, name), size);
}

static inline uint64_t vm_pointer(struct peek *p, const struct vm *vm, uint64_t object,
                                  const char *name)
{
    return vm_field(p, vm, object, name, 8);
}

// Takes a number from one of HotSpot's compressed streams, and advances the address.
uint32_t vm_take_number(struct peek *p, const struct vm *vm, uint64_t *stream);
