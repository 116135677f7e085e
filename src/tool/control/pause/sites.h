/* sites.h: the instructions at which a pause can matter: those that use memory, and calls.
 *
 * A function is decoded when it is first asked for. One that does not decode cleanly from end to
 * end may hold data, and has no sites. Offsets are the file's own addresses. */
#pragma once

#include "engine/module/owner.h"
#include "tool/control/recipe/recipe.h"
#include "tool/control/supervise/tree.h"
#include "tool/target/bundle/examine_options.h"
#include "tool/target/decode/instruction.h"

#include <time.h>

struct code_site {
    struct site_function *function;
    uint64_t offset;
    uint8_t length;
    enum site_kind does;
    struct access access; // of a read or a write
    bool is_on_stack;
    const char *callee; // its symbol, or NULL
    uint64_t target;    // of a call within the file, or 0
};

struct site_function {
    struct code_file *file;
    uint64_t start, end;
    struct code_site entry;
    VECTOR(struct code_site) sites;
    VECTOR(uint8_t) compared_bytes;
    bool is_decoded, calls_kernel;
};

struct code_file {
    struct arena *arena;
    struct module *module;
    const struct arch *arch;
    struct recipe_place name; // only the members that name a module
    enum code_owner owner;
    struct timespec modified;
    range_table bounds; // of its functions
    struct map functions, imports;
    bool has_bounds, has_imports;
};

// Those of one run. It starts zeroed but for the first two.
struct code_files {
    struct arena *arena;
    const struct examine_options *options;
    struct file_search search;
    struct map by_identity;
};

// NULL if it cannot be read, or is not x86.
struct code_file *code_file_of(struct code_files *files, const struct observed_module *mapped);

const range_table *code_function_bounds(struct code_file *file);

// Neither decodes it. NULL outside every function.
struct site_function *code_function_at(struct code_file *file, uint64_t offset);
const char *code_function_symbol(const struct site_function *function);

struct site_function *code_function_decode(struct site_function *function);

// The site that holds the byte, or NULL.
struct code_site *code_site_at(struct code_file *file, uint64_t offset);

// The entry of _exit, through which a process ends after its destructors; or NULL.
struct code_site *code_exit_site(struct code_file *file);

// What a thread that stands at the site is about to use: its operand, or a call's first argument.
// The size is 0 if that is not known.
struct watchpoint code_site_word(const struct code_site *site, const struct live_registers *live);
