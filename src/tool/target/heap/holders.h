/* holders.h: which variables point to a block of the heap.
 *
 * It starts from each frame's arguments and locals and from the globals, and follows their types
 * through members, elements and a few pointers. Without DWARF a global is known by its symbol.
 *
 * Memory: the space's arena. The search is bounded, so it may miss a holder, but invents none. */
#pragma once

#include "engine/unwind/stack.h"
#include "engine/value/types.h"

enum { MAX_HOLDERS = 4 };

struct block_holder {
    const char *expression;    // such as "c[0].id"
    const char *function;      // in whose frame that holds; NULL for a global
    uint64_t offset;           // into the block
    struct value_type pointee; // what it takes the bytes there for; void if that is not known

    const char *record, *record_value; // the struct that it is a member of; or NULL
    const char *elements;              // the block's last, as this pointer's type has them; or NULL
};

struct held_block {
    uint64_t address, size;
    VECTOR(struct block_holder) holders; // the most direct first
};

void holders_find(struct space *space, const struct stack *stacks, size_t stack_count,
                  struct held_block *blocks, size_t block_count);
