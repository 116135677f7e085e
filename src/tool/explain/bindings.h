/* bindings.h: where the loader sent a loaded module's references to symbols.
 *
 * It is read from the module's GOT, so it holds whatever rule decided: order, scope or version.
 *
 * Memory: the space's arena. Limits: of a module with over 4,096 others, only calls through the
 * PLT. */
#pragma once

#include "engine/unwind/space.h"
#include "tool/target/loader/binary.h"

struct binding {
    struct symbol symbol; // as the module has it, defined or not
    uint64_t slot, target;
    struct module *provider; // another module
};

struct bindings {
    struct space *space;
    struct module *module;
    const struct elf_binary *binary; // NULL if its file is not at hand
    struct relocations relocations;
};

// NULL if its file is not at hand.
const struct elf_binary *module_binary(struct space *space, struct module *module);

bool binary_exports(const struct elf_binary *binary, const char *name);

// Whether the library is one that the binary was linked with.
bool binary_needs(const struct elf_binary *binary, const struct elf_binary *library);

// Takes each in turn that leads into another module. A lazy call has none until it is made.
struct bindings bindings_of(struct space *space, struct module *module);
bool bindings_next(struct bindings *bindings, struct binding *out);
