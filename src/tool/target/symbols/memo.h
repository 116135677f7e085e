/* memo.h: what a command worked out about a module's files, left in the cache as a by-product.
 *
 * It holds values by number. It serves only the very files, and the very build of Inquest, that it
 * was made from, and a value is checked before it is given out. Nothing here fails: a memo that
 * cannot be read is empty, and one that cannot be written is not.
 *
 * Memory: the module's arena. Threads: one at a time. */
#pragma once

#include "engine/module/module.h"
#include "tool/target/symbols/checked_file.h"

struct memo {
    struct arena *arena;
    const char *path;
    uint64_t sources; // a hash of what it is made from

    struct checked_file file;
    const struct memo_entry *entries; // in order
    size_t entry_count;
    bool *used; // for each entry

    VECTOR(struct memo_value) added;
};

// `kind` names the memo among the module's. `files` are what its values come from; any may be NULL.
// Returns NULL where nothing can be kept.
struct memo *memo_open(struct module *module, const char *kind, const struct elf *const *files,
                       size_t file_count);

// Empty if it has none, or a damaged one. What was added is not found.
struct bytes memo_find(struct memo *memo, uint64_t key);

// The bytes must live until the memo is saved. Passes over a value that it has.
void memo_add(struct memo *memo, uint64_t key, struct bytes value);

// Writes it anew if anything was added: that, what was found, and some of the rest.
void memo_save(struct memo *memo);
