/* index.h: the tables of all of a module's units, with its symbols, saved in the cache.
 *
 * It is one flat file that is mapped and searched in place. It records which debug file it was
 * made from, and serves only while the search for debug info still ends at that one.
 *
 * Threads: one at a time. */
#pragma once

#include "tool/target/symbols/address_table.h"
#include "tool/target/symbols/symbol_span.h"

struct index {
    const char *path;
    struct checked_file file; // once it is damaged, what was read from it is worthless
    const struct index_directory *directory;
};

// For a module from module_open. NULL unless the cache has a current one.
struct index *index_open(struct module *module);

// For file_search.opened. A report needs more of the debug info than tables hold, so the index
// also keeps the points at which its compressed sections can be entered.
void index_lend_checkpoints(struct module *module);

// Reads all of it.
bool index_is_sound(struct index *index);

// `threads` is 0 for as many as pay.
bool index_build(struct module *module, size_t threads, struct error *err);

// Takes the debug file's address. NULL if no unit covers it.
const struct address_table *index_table_at(struct index *index, uint64_t address);
struct symbol_span index_symbol_at(struct index *index, uint64_t address);
const char *index_string(struct index *index, uint32_t number);
