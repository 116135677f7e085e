/* module.h: one loaded object, with its file, its debug info and its symbols.
 *
 * Each is looked for when it is first needed, and taken only if it belongs to the very build that
 * was loaded. Addresses here are the process's; for a module opened from a file they are the
 * file's.
 *
 * Memory: all from the module's arena. Signals: safe if the callbacks are. Threads: one at a time.
 */
#pragma once

#include "engine/dwarf/cfi.h"
#include "engine/dwarf/dwarf.h"
#include "engine/elf/symbols.h"

struct module;

// Where to look besides beside the file and in /usr/lib/debug.
struct file_search {
    const char *root; // stands for "/" in the target's paths; or NULL
    const char *const *debug_dirs;
    size_t debug_dir_count;
    text_list source_dirs; // only the command reads source
    // The last resort, or NULL: returns the path of a file with that build ID, or NULL.
    const char *(*fetch)(struct arena *arena, bool debug_info, struct bytes build_id,
                         const char *module_path);
    // Is told when a module's debug info has been opened, before any of it is read; or NULL.
    void (*opened)(struct module *module);
};

enum file_state {
    FILE_UNSOUGHT,
    FILE_FOUND,
    FILE_IN_MEMORY, // rebuilt from the process's own copy
    FILE_MISSING,
    FILE_DIFFERS, // a file is there, but from another build
};

// What its linker can do with identical functions.
enum code_merging { MERGING_UNSOUGHT, MERGING_NONE, MERGING_KEEPS_SYMBOLS, MERGING_DROPS_SYMBOLS };

struct module {
    struct arena *arena;
    const struct file_search *search;
    const char *path;
    uint64_t start, end;
    uint64_t bias;             // added to the file's addresses
    const struct elf *headers; // as the process had them; NULL if they were not saved
    struct bytes build_id;
    bool replaced; // the file at `path` is known not to be the one that was loaded
    // Tries the places where the file may be, with module_offer_file.
    void (*find_file)(struct module *module);

    enum file_state file_state;
    const struct message *file_problem; // why it is missing, or how it differs
    const struct elf *file;
    bool met_other_build;  // before it was rebuilt from memory
    bool lacks_proof;      // the process had no build ID to hold that file to
    const char *file_root; // under which file->path was opened

    const struct elf *debug_file; // `file` itself if that has the debug info
    const char *debug_file_root;
    const struct message *debug_file_problem;
    uint64_t debug_bias; // differs from `bias` where the file was prelinked after the split
    struct dwarf_files dwarf_files;
    struct dwarf *dwarf;
    struct memo *kept_blocks; // the command's

    struct symbol_table symbols;
    uint64_t symbols_bias;
    bool has_symtab, has_dynsym;
    enum code_merging merging;
    struct cfi_table eh_frame, debug_frame;
    struct go_table *go;
    struct map places, called_places, variables;
    bool sought_debug_file, read_symbols, read_eh_frame, read_debug_frame, read_go, read_variables;
};

// A module that stands alone, at its file's own addresses.
struct module *module_open(struct arena *arena, const struct file_search *search, const char *path,
                           struct error *err);

// Takes the file if it is the one that was loaded. `root` is as for file_open.
bool module_offer_file(struct module *module, const struct elf *file, const char *root);

// Each gives NULL if there is none.
const struct elf *module_file(struct module *module);
struct dwarf *module_dwarf(struct module *module);

// The symbol's address is the process's.
bool module_symbol_at(struct module *module, uint64_t address, struct symbol *out);
bool module_symbol_named(struct module *module, const char *name, struct symbol *out);

// From one of the file's own tables, SHT_DYNSYM or SHT_SYMTAB; 0 if it is not there. It opens no
// debug file and builds no index, so it is cheap enough to try on every module.
uint64_t module_own_symbol(struct module *module, uint32_t table_type, const char *name);

// *bias is what to add to the row's addresses.
bool module_cfi_row(struct module *module, uint64_t address, struct cfi_row *out, uint64_t *bias);

// The best that it has: "dwarf", "symtab", "dynsym" or "none".
const char *module_symbols_kind(struct module *module);

enum code_merging module_code_merging(struct module *module);
