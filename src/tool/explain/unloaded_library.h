/* unloaded_library.h: the library that lay at an address until dlclose unloaded it.
 *
 * glibc frees its record of a library without wiping it, and the record is known by its shape.
 *
 * Memory: the space's arena. Limits: it searches 16 MiB of the heap. */
#pragma once

#include "engine/unwind/space.h"
#include "tool/target/heap/lookup.h"

struct unloaded_library {
    const char *name;   // as dlopen or a DT_NEEDED gave it
    const char *symbol; // that was at the address, if the file is still here; else NULL
    uint64_t start;
    bool is_one_of_several; // another library has been there too
};

// Whether the address is in a gap among the libraries' mappings. It is quick.
bool is_among_libraries(const struct space *space, uint64_t address);

bool unloaded_library_at(struct space *space, struct chunk_map *heap, uint64_t address,
                         struct unloaded_library *out);
