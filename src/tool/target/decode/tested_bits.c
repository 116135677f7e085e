#include "tool/target/decode/tested_bits.h"

#if HAVE_ZYDIS
#include <Zydis/Zydis.h>

enum { WIDEST_MASK = 12 }; // one with more bits extracts a field, or aligns an address

struct decoded_test {
    ZydisDecodedInstruction in;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    uint64_t end;
    unsigned first_bit; // where the first operand begins within its word
};

// For each general register that was loaded with part of a word, where that part begins.
struct loaded_parts {
    uint8_t first_bit[ZYDIS_REGISTER_MAX_VALUE + 1];
};

static ZydisRegister whole_register(const ZydisDecodedOperand *operand)
{
    return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);
}

static unsigned first_bit_of(const struct decoded_test *d, const ZydisDecodedOperand *operand,
                             const struct loaded_parts *parts)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return ((operand->mem.base == ZYDIS_REGISTER_RIP ? d->end : 0) +
                (uint64_t)operand->mem.disp.value) %
               4 * 8;
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return 0;
    return operand->reg.value >= ZYDIS_REGISTER_AH && operand->reg.value <= ZYDIS_REGISTER_BH
               ? 8
               : parts->first_bit[whole_register(operand)];
}

static void note_writes(const struct decoded_test *d, struct loaded_parts *parts)
{
    const ZydisDecodedOperand *source = &d->operands[1];
    bool loads_part = d->in.mnemonic == ZYDIS_MNEMONIC_MOVZX &&
                      source->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                      source->mem.segment != ZYDIS_REGISTER_SS;
    if (d->in.mnemonic == ZYDIS_MNEMONIC_CALL)
        *parts = (struct loaded_parts){0};
    for (const ZydisDecodedOperand *each = d->operands; each < d->operands + d->in.operand_count;
         each++)
        if (each->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            each->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            parts->first_bit[whole_register(each)] =
                loads_part ? first_bit_of(d, source, parts) : 0;
}

static uint32_t fold(uint64_t bits)
{
    return (uint32_t)bits | (uint32_t)(bits >> 32);
}

static uint32_t mask_of(const struct decoded_test *d)
{
    unsigned width = d->in.operand_width;
    uint64_t mask = d->operands[1].imm.value.u & (width < 64 ? (UINT64_C(1) << width) - 1 : ~0ULL);
    return __builtin_popcountll(mask) > WIDEST_MASK ? 0 : fold(mask << d->first_bit);
}

static uint32_t sign_of(const struct decoded_test *d)
{
    return UINT32_C(1) << (d->first_bit + d->in.operand_width - 1) % 32;
}

static uint32_t bits_tested_by(const struct decoded_test *d, const struct decoded_test *previous)
{
    bool has_constant =
        d->in.operand_count_visible == 2 && d->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    uint64_t constant = has_constant ? d->operands[1].imm.value.u : 0;
    switch (d->in.mnemonic) {
    case ZYDIS_MNEMONIC_AND:
    case ZYDIS_MNEMONIC_TEST:
        return has_constant ? mask_of(d) : 0;
    case ZYDIS_MNEMONIC_BT:
    case ZYDIS_MNEMONIC_SHR:
    case ZYDIS_MNEMONIC_SAR:
        return has_constant ? UINT32_C(1) << (d->first_bit + constant) % 32 : UINT32_MAX;
    case ZYDIS_MNEMONIC_SHL: // into the sign
        return has_constant ? UINT32_C(1) << 31 >> constant % 32 : UINT32_MAX;
    case ZYDIS_MNEMONIC_JS:
    case ZYDIS_MNEMONIC_JNS:
    case ZYDIS_MNEMONIC_SETS:
    case ZYDIS_MNEMONIC_SETNS:
    case ZYDIS_MNEMONIC_CMOVS:
    case ZYDIS_MNEMONIC_CMOVNS:
        return previous->in.operand_width ? sign_of(previous) : 0;
    default:
        return 0;
    }
}

uint32_t isa_tested_bits(struct bytes code, uint64_t address, unsigned word_size)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder,
                     word_size == 8 ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
                     word_size == 8 ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    struct decoded_test d, comparison = {0};
    struct loaded_parts parts = {0};
    uint32_t bits = 0;
    for (size_t at = 0; at < code.size && bits != UINT32_MAX; at += d.in.length) {
        if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data + at, code.size - at, &d.in,
                                                 d.operands)))
            return UINT32_MAX;
        d.end = address + at + d.in.length;
        d.first_bit = d.in.operand_count ? first_bit_of(&d, &d.operands[0], &parts) : 0;
        bits |= bits_tested_by(&d, &comparison);
        note_writes(&d, &parts);
        if (d.in.mnemonic == ZYDIS_MNEMONIC_TEST || d.in.mnemonic == ZYDIS_MNEMONIC_CMP)
            comparison = d;
    }
    return bits;
}
#else
uint32_t isa_tested_bits(struct bytes code, uint64_t address, unsigned word_size)
{
    return UINT32_MAX;
}
#endif
