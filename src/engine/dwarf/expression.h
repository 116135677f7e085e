/* expression.h: runs DWARF's stack machine, for variables and for call-frame rules.
 *
 * The machine knows nothing of frames; its caller answers for registers and the like. Whatever
 * is not known makes the result unknown, never a guess.
 *
 * Signals: safe. */
#pragma once

#include "engine/dwarf/die.h"

enum {
    MAX_PIECES = 16,
    EXPRESSION_STEP_LIMIT = 16384,
    RULE_STEP_LIMIT = 64, // a call-frame rule runs for every frame
    EXPRESSION_STACK_LIMIT = 64,
};

enum expression_input {
    INPUT_REGISTER,    // the argument is its number
    INPUT_FRAME_BASE,  // what DW_OP_fbreg counts from
    INPUT_CFA,         //
    INPUT_ENTRY_VALUE, // of the register with that number, when the function was entered
    INPUT_PARAMETER,   // that the caller dropped; the argument is its entry's offset in the unit
    INPUT_TLS, // the address of the byte with that offset in the module's thread-local block
};

struct expression_context {
    bool (*fetch)(struct expression_context *self, enum expression_input input, uint64_t argument,
                  uint64_t *out);
    struct memory *memory;
    struct dwarf_unit *unit; // NULL for call-frame rules
    uint64_t bias;           // added to the file's addresses
    uint8_t address_size;
};

struct piece {
    enum { PIECE_UNKNOWN, PIECE_MEMORY, PIECE_REGISTER, PIECE_NUMBER, PIECE_BYTES } kind;
    uint64_t value; // the address, the register's number, or the number itself
    struct bytes bytes;
    uint64_t size; // 0 where the piece is the whole object
};

struct location {
    struct piece pieces[MAX_PIECES];
    size_t count;
};

// Where an object is. A piece that cannot be worked out is PIECE_UNKNOWN; the others stand.
void expression_locate(struct expression_context *context, struct bytes expression,
                       struct location *out);

// The number that an expression leaves. `pushed`, if not NULL, starts on the stack.
bool expression_evaluate(struct expression_context *context, struct bytes expression,
                         const uint64_t *pushed, uint64_t *out);

// Whether the expression does nothing but name a register.
bool expression_is_register(struct bytes expression, uint64_t *number);
