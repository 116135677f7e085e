/* address_table.h: what one unit's debug info says about its addresses, as a flat table.
 *
 * A table holds no pointer, so the same bytes serve in memory and in an index, and the same code
 * reads both. Strings are numbers in a pool. Calls and functions are numbered from 1, with 0 for
 * none. */
#pragma once

#include "tool/target/symbols/checked_file.h"

enum { MAX_CALL_DEPTH = 256 };

// Followed by the steps, the calls and the functions.
struct address_table {
    uint64_t base;
    uint32_t step_count, call_count, function_count, unused;
};

struct table_position {
    uint32_t file, line, column, discriminator;
};

// Holds from base + offset to the next step.
struct table_step {
    uint32_t offset;
    uint32_t call; // the innermost
    struct table_position position;
};

struct table_call {
    uint32_t caller; // 0 unless this one is inlined
    uint32_t function;
    struct table_position position; // in the caller
};

struct table_function {
    uint32_t name;       // the linker's, if it has one
    uint32_t plain_name; // 0 where it follows from the name
    uint32_t file, line;
};

static inline struct table_step *table_steps(const struct address_table *table)
{
    return (struct table_step *)(table + 1);
}

static inline struct table_call *table_calls(const struct address_table *table)
{
    return (struct table_call *)(table_steps(table) + table->step_count);
}

static inline struct table_function *table_functions(const struct address_table *table)
{
    return (struct table_function *)(table_calls(table) + table->call_count);
}

static inline size_t address_table_size(const struct address_table *table)
{
    return sizeof *table + table->step_count * sizeof(struct table_step) +
           table->call_count * sizeof(struct table_call) +
           table->function_count * sizeof(struct table_function);
}

struct table_frame {
    struct table_function function; // zeroed if not known
    struct table_position position;
};

// Stores the frames at an address, innermost first, and returns their count. `file` is the one
// that the table lies in, or NULL; if it turns out to be damaged, so is the answer. *hint may be
// anything, and speeds a run of rising addresses.
size_t address_table_frames_at(const struct address_table *table, struct checked_file *file,
                               uint64_t address, size_t *hint,
                               struct table_frame out[MAX_CALL_DEPTH]);
