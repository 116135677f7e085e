/* dataflow.h: where the bytes that one x86-64 instruction writes come from.
 *
 * Its operands include those that it only implies, but not the flags, the pc or the stack pointer
 * of a push or a call. It holds no pointer, so it can be borrowed as borrowed.h says. */
#pragma once

#include "engine/arch/arch.h"

enum { FLOW_OPERANDS = 5, WIDEST_OPERAND = 64, LANE_IS_ZERO = 0xff };

struct flow_operand {
    enum operand_kind {
        OPERAND_NONE,
        OPERAND_GENERAL, // a register, by its DWARF number
        OPERAND_VECTOR,
        OPERAND_MEMORY,
        OPERAND_CONSTANT,
        OPERAND_OTHER,
    } kind;
    uint8_t number; // of the register, or of the base; or NO_REGISTER
    uint8_t index, scale;
    uint8_t offset; // 1 for ah and its like
    bool reads, writes;
    bool is_thread_local;
    uint16_t size;
    uint64_t constant; // or the displacement, which is the whole address if it counts from the pc
};

enum operation_kind {
    OP_OTHER,
    OP_MOVE, // each byte of the destination by its lane
    OP_EXCHANGE,
    OP_COMPARE_EXCHANGE,
    OP_CONDITIONAL_MOVE,
    OP_SET_CONDITION,
    OP_ZERO,
    OP_ADDRESS, // lea
    OP_ADD,
    OP_SUBTRACT,
    OP_SCALE, // a product, or a shift to the left
    OP_MASK,  // and, or
    OP_DIVIDE,
    OP_COMPARE, // or test
    OP_BRANCH,
    OP_JUMP,
    OP_CALL,
    OP_RETURN,
    OP_SYSTEM_CALL,
    OP_UNREPEATABLE, // it reads a clock, a random number or the processor's identity
};

struct dataflow {
    enum operation_kind kind;
    uint8_t length;
    uint8_t condition;       // of a branch, move or set, as it is encoded
    uint8_t displacement_at; // within the instruction, if an address counts from the pc; or 0
    uint8_t destination;     // the index of the operand that a move writes
    bool is_repeated, is_masked, writes_flags, pops;
    bool is_movable; // it does the same at another address, once displacement and target are mended
    uint64_t target; // of a direct branch, jump or call; or 0
    struct flow_operand operands[FLOW_OPERANDS];
    struct lane {
        uint8_t operand, offset; // the operand may be LANE_IS_ZERO
    } lanes[WIDEST_OPERAND];
};

bool dataflow_decode(struct bytes code, uint64_t address, struct dataflow *out);

bool dataflow_condition_holds(const struct dataflow *flow, uint64_t flags);
