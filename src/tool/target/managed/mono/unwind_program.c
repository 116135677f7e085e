// Mono's unwind programs. They are DWARF's without a header, and with one more instruction.
#include "tool/target/managed/mono/code.h"

enum {
    CFA_NOP,
    CFA_ADVANCE_1 = 2,
    CFA_ADVANCE_4 = 4,
    CFA_SAVED_EXTENDED,
    CFA_SAME = 8,
    CFA_REMEMBER = 10,
    CFA_RESTORE_STATE,
    CFA_DEFINE,
    CFA_DEFINE_REGISTER,
    CFA_DEFINE_OFFSET,
    CFA_SAVED_SIGNED = 17,
    CFA_ADVANCE_TO_EPILOGUE = 28,
    CFA_ADVANCE = 0x40, // these two carry an operand in their low six bits
    CFA_SAVED = 0x80,
};

struct unwind_program {
    const struct arch *arch;
    const struct code *code;
    struct cursor c;
    uint64_t offset;
    struct cfi_row row, remembered;
};

// On i386 Mono has the numbers of esp and ebp the other way round.
static uint8_t register_number(const struct unwind_program *p, uint64_t number)
{
    if (p->arch == &arch_i386 && (number == p->arch->sp || number == p->arch->fp))
        return number == p->arch->sp ? p->arch->fp : p->arch->sp;
    return min_u64(number, NO_REGISTER);
}

static void set_rule(struct unwind_program *p, uint64_t mono_number, enum rule_kind kind,
                     uint64_t words)
{
    uint8_t number = register_number(p, mono_number);
    if (number < p->arch->register_count)
        p->row.registers[number] =
            (struct cfi_rule){kind, number, .offset = (int64_t)(0 - words * p->arch->word_size)};
}

static void run_instruction(struct unwind_program *p)
{
    struct cursor *c = &p->c;
    unsigned opcode = cursor_u8(c), low_bits = opcode & 0x3f;
    switch (opcode > 0x3f ? opcode & 0xc0 : opcode) {
    case CFA_NOP:
        break;
    case CFA_ADVANCE:
        p->offset += low_bits;
        break;
    case CFA_ADVANCE_1 ... CFA_ADVANCE_4:
        p->offset += cursor_uint(c, 1U << (opcode - CFA_ADVANCE_1));
        break;
    case CFA_ADVANCE_TO_EPILOGUE:
        p->offset = p->code->epilogue ? p->code->epilogue : UINT64_MAX;
        break;
    case CFA_SAVED:
        set_rule(p, low_bits, RULE_AT_OFFSET, cursor_uleb(c));
        break;
    case CFA_SAVED_EXTENDED:
    case CFA_SAVED_SIGNED: {
        uint64_t number = cursor_uleb(c);
        set_rule(p, number, RULE_AT_OFFSET, cursor_leb(c, opcode == CFA_SAVED_SIGNED));
        break;
    }
    case CFA_SAME:
        set_rule(p, cursor_uleb(c), RULE_UNSTATED, 0);
        break;
    case CFA_REMEMBER:
        p->remembered = p->row;
        break;
    case CFA_RESTORE_STATE:
        p->row = p->remembered;
        break;
    case CFA_DEFINE ... CFA_DEFINE_OFFSET:
        p->row.cfa.kind = RULE_IS_OFFSET;
        if (opcode != CFA_DEFINE_OFFSET)
            p->row.cfa.number = register_number(p, cursor_uleb(c));
        if (opcode != CFA_DEFINE_REGISTER)
            p->row.cfa.offset = (int64_t)cursor_uleb(c);
        break;
    default:
        cursor_fail(c);
    }
}

bool code_unwind_row(const struct arch *arch, const struct code *code, uint64_t address,
                     struct cfi_row *out)
{
    struct unwind_program p = {.arch = arch,
                               .code = code,
                               .c = cursor_over(code->unwind),
                               .row.return_register = arch->pc};
    set_rule(&p, arch->pc, RULE_AT_OFFSET, 1);
    while (cursor_left(&p.c) && p.offset <= address - code->start)
        run_instruction(&p);
    *out = p.row;
    return !p.c.failed && p.row.cfa.kind == RULE_IS_OFFSET;
}
