/* binary.h: an ELF file as the dynamic loader sees it: what it needs, and what it defines.
 *
 * Limits: 4,096 needed libraries, and as many versions needed and defined. */
#pragma once

#include "engine/base/map.h"
#include "engine/elf/symbols.h"
#include "tool/target/loader/diagnosis.h"

struct version {
    const char *name;
    const char *library; // that must define it; NULL for one that this file defines
    uint16_t index;
    bool weak;
};

struct elf_binary {
    const struct elf *elf;
    const char *root;  // under which elf->path was opened
    uint64_t identity; // the same for every path to one file
    const char *interpreter, *soname, *rpath, *runpath;
    text_list needed;
    VECTOR(struct version) versions;
    struct map versions_by_index;
    uint64_t flags; // DF_1_
    bool binds_now;
    struct elf_symbols symbols;
    struct bytes symbol_versions, gnu_hash, hash;
};

// `root` is as for file_open.
struct elf_binary *binary_open(struct arena *arena, const char *root, const char *path,
                               struct error *err);

// For a file that is open already. It has no identity.
struct elf_binary *binary_of(struct arena *arena, const struct elf *elf, const char *root);

// As opposed to a library, even one that can also be run.
bool binary_is_program(const struct elf_binary *binary);

bool binary_defines_any_version(const struct elf_binary *binary);
bool binary_defines_version(const struct elf_binary *binary, const char *name);
// NULL if the symbol has none.
const struct version *binary_symbol_version(const struct elf_binary *binary, size_t symbol);

struct symbol_query {
    const char *name;
    const char *version; // or NULL for any
    uint32_t hash;
};

struct symbol_query symbol_query_for(const char *name, const char *version);
bool binary_defines_symbol(const struct elf_binary *binary, const struct symbol_query *query);

// In any of its versions; zeroed if there is none. It touches only a few pages of a large file.
struct symbol elf_export_named(const struct elf *elf, const char *name);

struct relocation {
    uint64_t address, addend;
    uint32_t symbol; // or 0
    bool lazy;       // it may wait for the first call
    bool copies;     // the program's own copy of a library's variable
    bool static_tls; // it takes a fixed offset from the thread pointer: the initial-exec model
    bool resolves;   // the addend is a function that chooses an implementation
};

struct relocations {
    const struct elf *elf;
    struct relocation_table {
        struct cursor entries;
        bool has_addends, lazy;
    } tables[3];
    size_t table;
};

// With `symbolic`, it skips those that the linker has marked as plain pointers.
struct relocations binary_relocations(const struct elf_binary *binary, bool symbolic);
bool relocations_next(struct relocations *relocations, struct relocation *out);

// The size of its thread-local storage, if that must lie in glibc's static reserve; otherwise 0.
uint64_t binary_static_tls_size(const struct elf_binary *binary);

// The x86-64 level that the file's property note asks for: 0 without one, 5 if above all known.
unsigned elf_marked_level(const struct elf *elf);
// The oldest kernel that its ABI note allows, or NULL.
const char *elf_least_kernel(struct arena *arena, const struct elf *elf);
