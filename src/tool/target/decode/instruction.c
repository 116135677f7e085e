#include "tool/target/decode/instruction.h"

#include "engine/base/writer.h"
#include "tool/target/decode/aarch64.h"
#include "tool/target/decode/borrowed.h"

uint64_t access_address_from(const struct arch *arch, const struct access *access, uint64_t base,
                             uint64_t index)
{
    if (access->index_form != INDEX_WHOLE)
        index = access->index_form == INDEX_SIGNED_32 ? (uint64_t)sign_extend(index, 4)
                                                      : zero_extend(index, 4);
    return zero_extend(base + index * access->scale + access->displacement, arch->word_size);
}

bool access_address(const struct arch *arch, const struct access *access,
                    const struct registers *registers, uint64_t *out)
{
    uint64_t base = 0, index = 0;
    if (access->is_thread_local ||
        (access->base != NO_REGISTER && !registers_get(registers, access->base, &base)) ||
        (access->index != NO_REGISTER && !registers_get(registers, access->index, &index)))
        return false;
    *out = access_address_from(arch, access, base, index);
    return true;
}

bool access_covers(const struct arch *arch, const struct access *access, uint64_t start,
                   uint64_t fault_address)
{
    unsigned ignored_bits = arch == &arch_aarch64 ? 8 : 0; // the top byte is a tag
    return (fault_address - start) << ignored_bits >> ignored_bits < access->size;
}

uint8_t argument_register(const struct arch *arch, unsigned index)
{
    static const uint8_t x86_64[FIRST_ARGUMENTS] = {5, 4, 1, 2}; // rdi, rsi, rdx and rcx
    return arch == &arch_x86_64    ? x86_64[index]
           : arch == &arch_aarch64 ? (uint8_t)index
                                   : NO_REGISTER;
}

static bool decode_borrowed(const struct arch *arch, struct bytes code, uint64_t address,
                            struct instruction *out)
{
    const struct decoding *decoding = decoding_borrowed(arch, code, address);
    if (decoding)
        *out = decoding->instruction;
    return decoding != NULL;
}

static bool format_borrowed(const struct arch *arch, struct bytes code, uint64_t address, char *out,
                            size_t size)
{
    const struct decoding *decoding = decoding_borrowed(arch, code, address);
    return decoding && buffer_printf(out, size, "%s", decoding->text);
}

#if HAVE_ZYDIS
#include <Zydis/Zydis.h>

struct decoded {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool decode(const struct arch *arch, struct bytes code, struct decoded *out)
{
    ZydisDecoder decoder;
    if (arch == &arch_x86_64)
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    else if (arch == &arch_i386)
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
    else
        return false;
    return code.size && ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data, code.size,
                                                            &out->instruction, out->operands));
}

static uint8_t dwarf_number(const struct arch *arch, ZydisRegister name)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
        return NO_REGISTER;
    return (uint8_t)arch_x86_dwarf_number(arch, whole - ZYDIS_REGISTER_RAX);
}

static uint64_t register_bit(uint8_t number)
{
    return number < MAX_REGISTERS ? UINT64_C(1) << number : 0;
}

static void add_access(const struct arch *arch, const ZydisDecodedOperand *operand, uint64_t next,
                       struct instruction *out)
{
    if (operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN)
        out->read |= register_bit(dwarf_number(arch, operand->mem.base)) |
                     register_bit(dwarf_number(arch, operand->mem.index));
    if (operand->mem.type != ZYDIS_MEMOP_TYPE_MEM || out->access_count == MAX_ACCESSES)
        return;
    struct access access = {
        .base = dwarf_number(arch, operand->mem.base),
        .index = dwarf_number(arch, operand->mem.index),
        .scale = operand->mem.scale,
        .displacement = (uint64_t)operand->mem.disp.value,
        .size = operand->size / 8U,
        .reads = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ,
        .writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
        .is_thread_local =
            operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS,
    };
    if (operand->mem.base == ZYDIS_REGISTER_RIP)
        access.displacement += next;
    bool pushes = operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN && access.writes &&
                  access.base == arch->sp;
    access.displacement -= pushes ? access.size : 0;
    out->accesses[out->access_count++] = access;
}

static bool adds_constant(const struct arch *arch, const struct decoded *decoded,
                          struct instruction *out)
{
    ZydisMnemonic mnemonic = decoded->instruction.mnemonic;
    const ZydisDecodedOperand *first = &decoded->operands[0], *second = &decoded->operands[1];
    if (decoded->instruction.operand_count_visible != 2 ||
        first->type != ZYDIS_OPERAND_TYPE_REGISTER || first->size != arch->word_size * 8)
        return false;
    if (mnemonic == ZYDIS_MNEMONIC_LEA && second->mem.index == ZYDIS_REGISTER_NONE) {
        out->source = dwarf_number(arch, second->mem.base);
        out->constant = (uint64_t)second->mem.disp.value;
    } else if ((mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB) &&
               second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        out->source = dwarf_number(arch, first->reg.value);
        out->constant = mnemonic == ZYDIS_MNEMONIC_ADD ? second->imm.value.u : -second->imm.value.u;
    } else {
        return false;
    }
    out->destination = dwarf_number(arch, first->reg.value);
    return true;
}

static void classify(const struct arch *arch, const struct decoded *decoded, uint64_t next,
                     struct instruction *out)
{
    const ZydisDecodedInstruction *in = &decoded->instruction;
    const ZydisDecodedOperand *first = &decoded->operands[0], *source = first;
    if (in->mnemonic == ZYDIS_MNEMONIC_MOV && first->type == ZYDIS_OPERAND_TYPE_REGISTER &&
        first->size == arch->word_size * 8 &&
        decoded->operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        out->does = DOES_COPY;
        out->destination = dwarf_number(arch, first->reg.value);
        source = &decoded->operands[1];
    } else if (in->mnemonic == ZYDIS_MNEMONIC_MOV && first->type == ZYDIS_OPERAND_TYPE_REGISTER &&
               first->size >= 32 && decoded->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        out->does = DOES_SET;
        out->constant = decoded->operands[1].imm.value.u;
    } else if (in->mnemonic == ZYDIS_MNEMONIC_LEA &&
               decoded->operands[1].mem.base == ZYDIS_REGISTER_RIP) {
        out->does = DOES_SET;
        out->constant = next + (uint64_t)decoded->operands[1].mem.disp.value;
    } else if (adds_constant(arch, decoded, out)) {
        out->does = DOES_ADD;
        return;
    } else if (in->mnemonic == ZYDIS_MNEMONIC_DIV || in->mnemonic == ZYDIS_MNEMONIC_IDIV) {
        out->does = DOES_DIVIDE;
    } else if (in->mnemonic == ZYDIS_MNEMONIC_UD0 || in->mnemonic == ZYDIS_MNEMONIC_UD1 ||
               in->mnemonic == ZYDIS_MNEMONIC_UD2) {
        out->does = DOES_TRAP;
    } else if (in->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) {
        out->does = DOES_PRIVILEGED;
    } else {
        ZydisInstructionCategory category = in->meta.category;
        out->does = category == ZYDIS_CATEGORY_COND_BR     ? DOES_BRANCH
                    : category == ZYDIS_CATEGORY_UNCOND_BR ? DOES_JUMP
                    : category == ZYDIS_CATEGORY_CALL      ? DOES_CALL
                    : category == ZYDIS_CATEGORY_RET       ? DOES_RETURN
                                                           : DOES_OTHER;
    }
    if (in->operand_count_visible && source->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        out->source = dwarf_number(arch, source->reg.value);
        out->source_size = (uint8_t)(source->size / 8);
    }
}

static bool decode_x86(const struct arch *arch, struct bytes code, uint64_t address,
                       struct instruction *out)
{
    struct decoded decoded;
    if (!decode(arch, code, &decoded))
        return false;
    *out = (struct instruction){
        .length = decoded.instruction.length, .destination = NO_REGISTER, .source = NO_REGISTER};
    uint64_t next = address + out->length;
    for (size_t i = 0; i < decoded.instruction.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded.operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            add_access(arch, operand, next, out);
        else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand->imm.is_relative)
            out->target = next + operand->imm.value.u;
        else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                 operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            out->written |= register_bit(dwarf_number(arch, operand->reg.value));
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ)
            out->read |= register_bit(dwarf_number(arch, operand->reg.value));
    }
    classify(arch, &decoded, next, out);
    return true;
}

static bool format_x86(const struct arch *arch, struct bytes code, uint64_t address, char *out,
                       size_t size)
{
    struct decoded decoded;
    ZydisFormatter formatter;
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, false);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                              ZYDIS_PADDING_DISABLED);
    return decode(arch, code, &decoded) &&
           ZYAN_SUCCESS(ZydisFormatterFormatInstruction(
               &formatter, &decoded.instruction, decoded.operands,
               decoded.instruction.operand_count_visible, out, size, address, NULL));
}

#else
#define decode_x86 decode_borrowed
#define format_x86 format_borrowed
#endif

bool instruction_decode(const struct arch *arch, struct bytes code, uint64_t address,
                        struct instruction *out)
{
    struct disassembly assembly;
    if (arch != &arch_aarch64)
        return decode_x86(arch, code, address, out);
    if (!capstone_is_present())
        return decode_borrowed(arch, code, address, out);
    return capstone_disassemble(code, address, &assembly) && aarch64_interpret(&assembly, out);
}

bool instruction_format(const struct arch *arch, struct bytes code, uint64_t address, char *out,
                        size_t size)
{
    struct disassembly assembly;
    if (arch != &arch_aarch64)
        return format_x86(arch, code, address, out, size);
    if (!capstone_is_present())
        return format_borrowed(arch, code, address, out, size);
    return capstone_disassemble(code, address, &assembly) &&
           buffer_printf(out, size, "%s%s%s", assembly.mnemonic, assembly.operands[0] ? " " : "",
                         assembly.operands);
}

static size_t plain_size(struct bytes code, unsigned word_size)
{
    const struct arch *arch = word_size == 8 ? &arch_x86_64 : &arch_i386;
    struct instruction in;
    if (!instruction_decode(arch, code, 0, &in))
        return 0;
    // A function often tests for an early exit before it sets up its frame.
    bool goes_on = in.does == DOES_OTHER || in.does == DOES_COPY || in.does == DOES_SET ||
                   in.does == DOES_BRANCH;
    return goes_on && !(in.written >> arch->sp & 1) ? in.length : 0;
}

plain_instruction_size *instruction_plain_size(void)
{
    return HAVE_ZYDIS || decoding_is_borrowed() ? plain_size : NULL;
}
