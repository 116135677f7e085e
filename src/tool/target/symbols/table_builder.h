/* table_builder.h: reads a unit's entries and lines, and makes its table.
 *
 * One pass over each fills the address map. Only the calls that still own a cell afterwards have
 * their names and positions read.
 *
 * Memory: reused from one unit to the next. Threads: one per builder. */
#pragma once

#include "engine/dwarf/line_program.h"
#include "tool/target/symbols/address_map.h"
#include "tool/target/symbols/address_table.h"
#include "tool/target/symbols/string_pool.h"

struct table_naming {
    bool short_names; // the source's bare name, in place of the linker's
    bool plain_names; // fills in table_function.plain_name
};

// Set the fields down to `map.arena`, and zero the rest.
struct table_builder {
    struct arena *arena;
    struct table_naming naming;
    bool code_may_be_merged;
    struct address_map map;

    struct dwarf_unit *unit;
    struct arena *unit_arena;
    VECTOR(struct builder_scope) scopes;
    VECTOR(struct line_row) rows;
    VECTOR(struct table_step) steps;
    VECTOR(struct table_call) calls;
    VECTOR(struct table_function) functions;
    VECTOR(struct hashed_string) strings; // until the table is made, a string's number is here
    VECTOR(uint32_t) pooled;
    struct map function_numbers, file_numbers;
    struct address_table *table;
    size_t table_capacity;
};

// Reads the addresses in the map, of which there must be some.
void table_builder_read(struct table_builder *builder, struct dwarf_unit *unit);

// Then, while the unit still lives, gives its strings to the pool.
void table_builder_pool_strings(struct table_builder *builder, struct arena *arena,
                                struct string_pool *pool);

// Then makes the table, which lasts until the next is read.
const struct address_table *table_builder_finish(struct table_builder *builder);
