#include "engine/unwind/probe.h"

enum { REX_W = 0x48, REX_R = 4, REX_B = 1, ENCODED_SP = 4, AFTER_PROBE = 32 };

// The length of an `or`, `xor` or `mov` of 0 to a byte or word at (sp), with any offset; or 0.
static size_t probe_size(struct cursor c, bool is_wide)
{
    bool has_rex = is_wide && cursor_left(&c) && *c.pos == REX_W && cursor_take(&c, 1);
    uint8_t opcode = cursor_u8(&c), modrm = cursor_u8(&c), index = cursor_u8(&c);
    size_t offset = modrm >> 6 == 2 ? 4 : modrm >> 6;
    uint8_t form = modrm & 0x3f;
    size_t zero = (opcode == 0x83 || opcode == 0x80) && (form == 0x0c || form == 0x34) ? 1
                  : opcode == 0xc7 && form == 0x04                                     ? 4
                                                                                       : 0;
    bool is_probe = zero && index == 0x24 && modrm < 0xc0 && cursor_take(&c, offset) &&
                    cursor_uint(&c, zero) == 0;
    return is_probe ? has_rex + 3 + offset + zero : 0;
}

// The register that a `cmp` holds the stack pointer against, or NO_REGISTER.
static unsigned take_comparison(const struct arch *arch, struct cursor *c)
{
    uint8_t rex = arch->word_size == 8 ? cursor_u8(c) : REX_W;
    uint8_t opcode = cursor_u8(c), modrm = cursor_u8(c);
    unsigned first = (modrm >> 3 & 7) + (rex & REX_R ? 8 : 0);
    unsigned second = (modrm & 7) + (rex & REX_B ? 8 : 0);
    if ((rex & 0xf8) != REX_W || opcode != 0x39 || modrm < 0xc0 ||
        (first != ENCODED_SP && second != ENCODED_SP))
        return NO_REGISTER;
    return arch_x86_dwarf_number(arch, first == ENCODED_SP ? second : first);
}

// How far a `sub` lowers the stack pointer; or 0, with nothing taken.
static uint64_t take_lowering(struct cursor *from, bool is_wide)
{
    struct cursor c = *from;
    if (is_wide && cursor_u8(&c) != REX_W)
        return 0;
    uint8_t opcode = cursor_u8(&c);
    if ((opcode != 0x81 && opcode != 0x83) || cursor_u8(&c) != 0xec)
        return 0;
    int64_t size = cursor_int(&c, opcode == 0x81 ? 4 : 1);
    *from = c;
    return size > 0 ? (uint64_t)size : 0;
}

// Clang loads the limit from its slot on each turn: mov offset(fp), reg.
static void skip_reload(struct cursor *from, bool is_wide)
{
    struct cursor c = *from;
    if ((is_wide && cursor_u8(&c) != REX_W) || cursor_u8(&c) != 0x8b)
        return;
    uint8_t form = cursor_u8(&c) & 0xc7;
    if ((form == 0x45 || form == 0x85) && cursor_take(&c, form == 0x45 ? 1 : 4))
        *from = c;
}

static bool take_jne(struct cursor *c)
{
    uint8_t opcode = cursor_u8(c);
    return opcode == 0x0f ? cursor_u8(c) == 0x85 && cursor_take(c, 4)
                          : opcode == 0x75 && cursor_take(c, 1);
}

static struct cursor code_at(struct space *space, uint64_t pc, uint8_t code[AFTER_PROBE])
{
    return cursor_over(
        (struct bytes){code, space->memory.read(&space->memory, pc, code, AFTER_PROBE)});
}

uint64_t probe_final_sp(struct space *space, const struct frame *frame)
{
    const struct arch *arch = space->arch;
    uint64_t sp = frame->registers.value[arch->sp], limit;
    if ((arch != &arch_x86_64 && arch != &arch_i386) || frame->is_return_address)
        return sp;
    uint8_t code[AFTER_PROBE];
    bool is_wide = arch->word_size == 8;
    size_t size = probe_size(code_at(space, frame->pc, code), is_wide);
    if (!size)
        return sp;
    struct cursor c = code_at(space, frame->pc + size, code);
    take_lowering(&c, is_wide); // Clang's loop for an alloca probes first
    struct cursor jump = c;
    uint8_t opcode = cursor_u8(&jump);
    if (opcode == 0xeb || opcode == 0xe9) { // unoptimized, an alloca's loop has its test at the top
        int64_t distance = cursor_int(&jump, opcode == 0xeb ? 1 : 4);
        c = code_at(space, frame->pc + size + (uint64_t)(jump.pos - code) + distance, code);
        skip_reload(&c, is_wide);
    }
    unsigned number = take_comparison(arch, &c);
    if (number == NO_REGISTER || !registers_get(&frame->registers, number, &limit) || limit > sp)
        return sp;
    return limit - (take_jne(&c) ? take_lowering(&c, is_wide) : 0); // less than a page is left
}
