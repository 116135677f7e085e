/* cfi.h: call-frame information, which says how to get from a frame to its caller.
 *
 * It comes from .eh_frame or .debug_frame. The linker's search table is used where there is one;
 * otherwise the first lookup builds an index. Addresses are the file's own.
 *
 * Signals: safe. Threads: one at a time. */
#pragma once

#include "engine/arch/arch.h"
#include "engine/base/sorted.h"
#include "engine/elf/elf.h"

struct cfi_table {
    struct arena *arena;
    struct bytes bytes; // empty if the file has no such table
    uint64_t address;
    uint64_t code_start, code_end;
    uint8_t word_size;
    bool is_eh_frame, indexed;
    struct bytes search_table;
    uint64_t search_base;
    range_table index;
};

struct cfi_table cfi_eh_frame(struct arena *arena, const struct elf *elf);
struct cfi_table cfi_debug_frame(struct arena *arena, const struct elf *elf);

enum rule_kind {
    RULE_UNSTATED,
    RULE_UNDEFINED,
    RULE_SAME,
    RULE_AT_OFFSET, // from the CFA
    RULE_IS_OFFSET,
    RULE_IN_REGISTER,
    RULE_AT_EXPRESSION,
    RULE_IS_EXPRESSION,
};

struct cfi_rule {
    uint8_t kind;
    uint8_t number; // of the register that it recovers; in the CFA's rule, that it counts from
    uint32_t expression_size;
    union {
        int64_t offset; // or the register's number
        const uint8_t *expression;
    };
};

// The rules at one address.
struct cfi_row {
    struct cfi_rule cfa; // RULE_IS_OFFSET or RULE_IS_EXPRESSION
    struct cfi_rule registers[MAX_REGISTERS];
    uint64_t function_start, function_end;
    uint8_t return_register;
    bool is_signal_frame;
};

bool cfi_find_row(struct cfi_table *table, uint64_t address, struct cfi_row *out);

// The bounds of every function in the table, which a stripped file has nowhere else.
const range_table *cfi_functions(struct cfi_table *table);
