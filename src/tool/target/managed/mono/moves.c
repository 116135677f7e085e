#include "tool/target/managed/mono/moves.h"

enum { REX_B = 1, REX_X = 2, REX_R = 4 };
enum operand_form { IN_REGISTER, IN_MEMORY, AFTER_INSTRUCTION, INDEXED };

static enum operand_form read_operands(struct cursor *c, unsigned rex, unsigned word_size,
                                       struct mono_move *move)
{
    unsigned byte = cursor_u8(c), mode = byte >> 6, base = byte & 7;
    bool has_sib = mode != 3 && base == X86_SP;
    if (has_sib) {
        unsigned sib = cursor_u8(c);
        if ((sib >> 3 & 7) != X86_SP || rex & REX_X)
            return INDEXED;
        base = sib & 7;
    }
    bool has_base = mode != 0 || base != X86_BP;
    move->reg = (byte >> 3 & 7) | (rex & REX_R ? 8 : 0);
    move->base = has_base ? base | (rex & REX_B ? 8 : 0) : NO_REGISTER;
    move->offset = (uint64_t)cursor_int(c, mode == 1 ? 1 : mode == 2 || !has_base ? 4 : 0);
    if (mode == 3)
        return IN_REGISTER;
    return !has_base && !has_sib && word_size == 8 ? AFTER_INSTRUCTION : IN_MEMORY;
}

static struct mono_move with_operands(struct cursor *c, unsigned opcode, enum operand_form operand,
                                      struct mono_move move)
{
    enum { ADD = 0, SUBTRACT = 5 };
    bool in_memory = operand != IN_REGISTER;
    switch (operand == INDEXED ? 0 : opcode) {
    case 0x88:
    case 0x89:
        if (!in_memory)
            return (struct mono_move){.kind = MOVE_COPY, .reg = move.base, .base = move.reg};
        move.kind = MOVE_STORE;
        break;
    case 0x8b:
        move.kind = in_memory ? MOVE_LOAD : MOVE_COPY;
        break;
    case 0x8d:
        move.kind = MOVE_ADDRESS;
        break;
    case 0x81:
    case 0x83: {
        uint64_t amount = (uint64_t)cursor_int(c, opcode == 0x81 ? 4 : 1);
        if (!in_memory && (move.reg == ADD || move.reg == SUBTRACT))
            return (struct mono_move){.kind = MOVE_ADDRESS,
                                      .reg = move.base,
                                      .base = move.base,
                                      .offset = move.reg == ADD ? amount : 0 - amount};
        break;
    }
    case 0xc7:
        cursor_u32(c);
        move.kind = in_memory ? MOVE_STORE_CONSTANT : MOVE_UNKNOWN;
        break;
    case 0x0f11:
        move.kind = in_memory ? MOVE_STORE_VECTOR : MOVE_UNKNOWN;
        break;
    case 0x0f1e: // endbr
        move.kind = MOVE_NOTHING;
        break;
    default:
        break;
    }
    return move;
}

struct mono_move move_decode(struct bytes code, uint64_t address, unsigned word_size)
{
    struct cursor c = cursor_over(code);
    unsigned opcode = cursor_u8(&c), rex = 0;
    if (opcode == 0x66 || opcode == 0xf2 || opcode == 0xf3)
        opcode = cursor_u8(&c);
    if (word_size == 8 && opcode >> 4 == 4) {
        rex = opcode;
        opcode = cursor_u8(&c);
    }
    if (opcode == 0x0f)
        opcode = 0x0f00 | cursor_u8(&c);

    struct mono_move move = {0};
    bool is_relative = opcode == 0xe8;
    if (opcode >> 4 == 5) {
        move.kind = opcode & 8 ? MOVE_POP : MOVE_PUSH;
        move.reg = (opcode & 7) | (rex & REX_B ? 8 : 0);
    } else if (opcode == 0x90 || opcode == 0xc3) {
        move.kind = opcode == 0x90 ? MOVE_NOTHING : MOVE_RETURN;
    } else if (opcode == 0xe8) {
        move = (struct mono_move){MOVE_CALL, .offset = (uint64_t)cursor_int(&c, 4)};
    } else if (opcode == 0x05) {
        move = (struct mono_move){.kind = MOVE_ADDRESS,
                                  .reg = X86_AX,
                                  .base = X86_AX,
                                  .offset = (uint64_t)cursor_int(&c, 4)};
    } else if (opcode == 0xa1) {
        move = (struct mono_move){.kind = MOVE_LOAD,
                                  .reg = X86_AX,
                                  .base = NO_REGISTER,
                                  .offset = cursor_uint(&c, word_size)};
    } else {
        enum operand_form operand = read_operands(&c, rex, word_size, &move);
        is_relative = operand == AFTER_INSTRUCTION;
        move = with_operands(&c, opcode, operand, move);
    }
    move.length = code.size - cursor_left(&c);
    move.offset += is_relative ? address + move.length : 0;
    return c.failed ? (struct mono_move){0} : move;
}
