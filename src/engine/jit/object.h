/* object.h: an ELF object that a JIT compiler has loaded and announced.
 *
 * It is usually relocatable, with the load addresses written into its section headers and nothing
 * else resolved. Linking it in place lets the rest of the engine read it as any other file.
 *
 * Signals: safe. */
#pragma once

#include "engine/base/sorted.h"
#include "engine/elf/elf.h"

enum { OBJECT_SIZE_LIMIT = 1 << 30 };

// Resolves the symbols, DWARF, .eh_frame and stack maps. NULL unless it is a 64-bit ELF object.
struct elf *object_link(struct arena *arena, uint8_t *bytes, size_t size);

static inline bool object_section_is_code(uint64_t flags, uint64_t address, uint64_t size)
{
    return flags & SHF_EXECINSTR && address && size;
}

// Adds the code of an object in a target, each range with `value`. Reads only its headers.
bool object_add_code(struct arena *arena, struct memory *memory, uint64_t address, uint64_t value,
                     range_table *out);
