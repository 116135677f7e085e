/* exports.h: reads and changes the dynamic symbols of a loaded object. */
#pragma once

#include "guard/state.h"

#include <link.h>

typedef void any_function(void);

// Without a GNU hash table, an object seems to have none.
struct exports {
    uintptr_t bias;
    ElfW(Sym) * symbols;
    const char *names;
    const uint32_t *hashes;
    const ElfW(Half) * versions;
    const ElfW(Phdr) * segment; // that holds the symbols
};

struct exports exports_of(uintptr_t bias, const ElfW(Phdr) * segments, size_t count);

// The default version of a function, or NULL.
any_function *exports_find(const struct exports *exports, const char *name);

struct redirection {
    const char *name;
    any_function *target;
};

// Only bindings that the loader has yet to make are changed.
void exports_redirect(const struct exports *exports, const struct redirection *all, size_t count);
