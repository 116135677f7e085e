/* throw_sites.h: where a file's x86-64 code throws C++ exceptions. Addresses are the file's own. */
#pragma once

#include "engine/base/vector.h"
#include "engine/elf/elf.h"

typedef VECTOR(uint64_t) throw_sites;

// Whether a program is worth watching: it is C++, or it may load C++ that is the user's.
bool program_may_throw(const struct elf *elf, const char *path);

// The file's own __cxa_throw, or 0.
uint64_t throw_function_of(const struct elf *elf);

// Its calls to __cxa_throw. False if they or its code are too many to watch.
bool throw_sites_find(struct arena *arena, const struct elf *elf, throw_sites *out);
