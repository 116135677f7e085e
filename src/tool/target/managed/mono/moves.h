/* moves.h: the dozen x86 instructions that Mono's prologues and accessors are made of.
 *
 * They are matched here so that managed frames do not depend on the optional decoder. Registers
 * go by the processor's numbers, which are also Mono's. */
#pragma once

#include "engine/arch/arch.h"

enum { X86_AX, X86_CX, X86_DX, X86_BX, X86_SP, X86_BP, X86_SI, X86_DI, X86_REGISTERS = 16 };

struct mono_move {
    enum {
        MOVE_UNKNOWN,
        MOVE_NOTHING,
        MOVE_COPY,           // reg = base
        MOVE_LOAD,           // reg = [base + offset]
        MOVE_ADDRESS,        // reg = base + offset, as by lea, add or sub
        MOVE_STORE,          // [base + offset] = reg
        MOVE_STORE_VECTOR,   // [base + offset] = xmm reg
        MOVE_STORE_CONSTANT, // [base + offset] = something
        MOVE_PUSH,
        MOVE_POP,
        MOVE_CALL, // to `offset`
        MOVE_RETURN,
    } kind;
    uint8_t reg, base; // the base may be NO_REGISTER
    uint8_t length;
    uint64_t offset;
};

struct mono_move move_decode(struct bytes code, uint64_t address, unsigned word_size);
