/* symbols.h: the functions and variables that an ELF file's symbol tables name.
 *
 * Addresses are the file's own. A file without section headers still gives its dynamic symbols.
 *
 * Memory: borrows the files. Signals: safe. Threads: one at a time; lookups build indexes. */
#pragma once

#include "engine/base/sorted.h"
#include "engine/elf/elf.h"

struct symbol {
    uint64_t address, size;
    const char *name;
    uint8_t type, binding; // STT_ and STB_
    uint16_t section;      // SHN_UNDEF for one that the file needs from elsewhere
};

// One of a file's tables, as stored.
struct elf_symbols {
    struct bytes entries, names;
    size_t count;
    uint8_t word_size;
};

// `type` is SHT_SYMTAB or SHT_DYNSYM. The count is 0 if the file has no such table.
struct elf_symbols elf_symbols_of(const struct elf *elf, uint32_t type);
struct symbol elf_symbol_at(const struct elf_symbols *table, size_t index);

// The defined symbols of one module, from its own file and its debug files together.
struct symbol_table {
    struct arena *arena;
    VECTOR(struct elf_symbols) sources;
    const struct elf *layout; // whose sections bound a symbol that has no size
    range_table by_address;
    uint32_t *by_name; // open addressing over symbol numbers plus one
    size_t name_slots;
    bool sorted;
};

// Add every file before the first lookup. Returns whether it had a table of that type.
bool symbol_table_add(struct symbol_table *table, const struct elf *elf, uint32_t type);

// The symbol that covers an address; of several, the innermost and then the most public.
bool symbol_table_find(struct symbol_table *table, uint64_t address, struct symbol *out);

// The functions that start exactly at an address. Returns how many it stored.
size_t symbol_table_aliases(struct symbol_table *table, uint64_t address, struct symbol *out,
                            size_t limit);

// Ignores a version suffix. Prefers a global symbol; fails if only several local ones match.
bool symbol_table_find_name(struct symbol_table *table, const char *name, struct symbol *out);
