#include "engine/arch/arch.h"

#include <elf.h>

enum { FP = 29, LR = 30, SP = 31, PC = 32, PROLOGUE_STEPS = 64 };

static int64_t signed_field(uint32_t instruction, unsigned low, unsigned width)
{
    return (int32_t)(instruction << (32 - low - width)) >> (32 - width);
}

static bool ends_with_call(struct bytes code, uint64_t return_address, struct call *out)
{
    struct cursor c = cursor_at(code, code.size - 4);
    uint32_t instruction = cursor_u32(&c);
    *out = (struct call){.direct = (instruction & 0xfc000000) == 0x94000000}; // bl
    if (out->direct)
        out->target = return_address - 4 + (uint64_t)(signed_field(instruction, 0, 26) * 4);
    bool indirect = (instruction & 0xfefff000) == 0xd63f0000; // blr, with or without a key
    return return_address % 4 == 0 && (out->direct || indirect);
}

static void note_saved(const struct arch *arch, struct prologue *out, unsigned number, int64_t at)
{
    uint64_t bit = UINT64_C(1) << number;
    if ((arch->callee_saved & bit || number == LR) && !(out->saved & bit)) {
        out->saved |= bit;
        out->saved_at[number] = (int32_t)at;
    }
}

static bool is_branch(uint32_t instruction)
{
    bool is_system = (instruction & 0xfe000000) == 0xd4000000; // hints such as paciasp, and svc
    return (instruction & 0x1c000000) == 0x14000000 && !is_system;
}

static bool read_prologue(const struct arch *arch, struct bytes code, uint64_t executed,
                          plain_instruction_size *skip, struct prologue *out)
{
    (void)skip; // every instruction has the same size
    struct cursor c = cursor_over(code);
    int64_t depth = 0; // of sp below the CFA
    int64_t constants[32] = {0};
    *out = (struct prologue){.cfa_register = SP};
    for (uint64_t step = 0; step < PROLOGUE_STEPS && step * 4 < executed; step++) {
        uint32_t word = cursor_u32(&c);
        int64_t immediate = (int64_t)(word >> 10 & 0xfff) << (word & 1 << 22 ? 12 : 0);
        bool moves_sp = word & 1 << 23;
        bool is_probing = out->cfa_register != SP && out->cfa_register != FP;
        if (is_probing && (word & 0xff80001f) == 0x54800001) { // b.ne, back into the probe loop
            depth = out->cfa_offset;
            out->cfa_register = SP;
        } else if (c.failed || is_branch(word)) {
            break;
        } else if ((word & 0xff4003e0) == 0xa90003e0) { // stp a, b, [sp, #n], or with !
            int64_t at = signed_field(word, 15, 7) * 8 - depth;
            depth = moves_sp ? -at : depth;
            note_saved(arch, out, word & 31, at);
            note_saved(arch, out, word >> 10 & 31, at + 8);
        } else if ((word & 0xffe00fe0) == 0xf8000fe0) { // str a, [sp, #n]!
            depth -= signed_field(word, 12, 9);
            note_saved(arch, out, word & 31, -depth);
        } else if ((word & 0xffc003e0) == 0xf90003e0) { // str a, [sp, #n]
            note_saved(arch, out, word & 31, immediate * 8 - depth);
        } else if ((word & 0xff8003ff) == 0xd10003ff) { // sub sp, sp, #n
            depth += immediate;
        } else if ((word & 0xffc003e0) == 0xd14003e0 && out->cfa_register == SP) {
            out->cfa_register = word & 31; // sub a, sp, #n, lsl 12: where a probe loop will end
            out->cfa_offset = depth + immediate;
        } else if ((word & 0xffe00000) == 0xd2800000) { // mov a, #n
            constants[word & 31] = word >> 5 & 0xffff;
        } else if ((word & 0xffe00000) == 0xf2a00000) { // movk a, #n, lsl 16
            constants[word & 31] |= (int64_t)(word >> 5 & 0xffff) << 16;
        } else if ((word & 0xffe0ffff) == 0xcb2063ff) { // sub sp, sp, a
            depth += constants[word >> 16 & 31];
        } else if ((word & 0xff8003ff) == 0x910003fd) { // add x29, sp, #n
            out->cfa_register = FP;
            out->cfa_offset = depth - immediate;
        }
    }
    if (out->cfa_register == SP)
        out->cfa_offset = depth;
    return !c.failed;
}

static bool is_return(struct bytes code)
{
    struct cursor c = cursor_over(code);
    uint32_t instruction = cursor_u32(&c);
    return instruction == 0xd65f03c0 || (instruction & 0xfffffbff) == 0xd65f0bff;
}

static bool accessed_address(struct bytes code, const struct registers *registers, uint64_t *out)
{
    struct cursor c = cursor_over(code);
    uint32_t word = cursor_u32(&c);
    if (!registers_get(registers, word >> 5 & 31, out))
        return false;
    bool is_vector = word & 1 << 26;
    unsigned scale = is_vector && word & 1 << 23 ? 4 : word >> 30, index_number = word >> 16 & 31;
    uint64_t index = 0;
    if ((word & 0x3ec00000) == 0x38800000 && word >> 30 == 3) // prfm, which never faults
        return false;
    if ((word & 0x3b000000) == 0x39000000) { // a scaled, unsigned offset
        *out += (uint64_t)(word >> 10 & 0xfff) << scale;
    } else if ((word & 0x3b200000) == 0x38000000) { // a signed one, unless it is added afterwards
        *out += (word & 0xc00) == 0x400 ? 0 : (uint64_t)signed_field(word, 12, 9);
    } else if ((word & 0x3b200c00) == 0x38200800) { // an index, perhaps extended and scaled
        if (index_number != 31 && !registers_get(registers, index_number, &index))
            return false;
        if (!(word & 1 << 13))
            index = word & 1 << 15 ? (uint64_t)sign_extend(index, 4) : zero_extend(index, 4);
        *out += index << (word & 1 << 12 ? scale : 0);
    } else if ((word & 0x3a000000) == 0x28000000) { // a pair
        bool is_added_afterwards = (word & 0x01800000) == 0x00800000;
        scale = 2 + (word >> (is_vector ? 30 : 31));
        *out += is_added_afterwards ? 0 : (uint64_t)signed_field(word, 15, 7) << scale;
    } else { // these have no offset: exclusive, ordered and atomic ones, and those of structures
        return (word & 0x3f000000) == 0x08000000 || (word & 0x3f200c00) == 0x38200000 ||
               (word & 0xbe000000) == 0x0c000000;
    }
    return true;
}

// In a sigcontext the fault address comes first.
#define GENERAL(number)                                                                            \
    {                                                                                              \
        "x" #number, number, (number) + 1                                                          \
    }

static const struct register_info registers[] = {
    GENERAL(0),  GENERAL(1),  GENERAL(2),  GENERAL(3),     GENERAL(4),     GENERAL(5),  GENERAL(6),
    GENERAL(7),  GENERAL(8),  GENERAL(9),  GENERAL(10),    GENERAL(11),    GENERAL(12), GENERAL(13),
    GENERAL(14), GENERAL(15), GENERAL(16), GENERAL(17),    GENERAL(18),    GENERAL(19), GENERAL(20),
    GENERAL(21), GENERAL(22), GENERAL(23), GENERAL(24),    GENERAL(25),    GENERAL(26), GENERAL(27),
    GENERAL(28), GENERAL(29), GENERAL(30), {"sp", 31, 32}, {"pc", 32, 33},
};

static const struct syscall_number aarch64_calls[] = {
    {22, CALL_EPOLL_WAIT},  {25, CALL_FCNTL},         {32, CALL_FLOCK},
    {56, CALL_OPENAT},      {57, CALL_CLOSE},         {63, CALL_READ},
    {64, CALL_WRITE},       {65, CALL_READ},          {66, CALL_WRITE},
    {72, CALL_SELECT},      {73, CALL_PPOLL},         {93, CALL_EXIT},
    {94, CALL_EXIT_GROUP},  {95, CALL_WAITID},        {98, CALL_FUTEX},
    {101, CALL_SLEEP},      {115, CALL_SLEEP},        {117, CALL_PTRACE},
    {128, CALL_RESTART},    {129, CALL_KILL},         {130, CALL_KILL},
    {131, CALL_KILL},       {139, CALL_SIGRETURN},    {202, CALL_ACCEPT},
    {203, CALL_CONNECT},    {206, CALL_WRITE},        {207, CALL_READ},
    {211, CALL_WRITE},      {212, CALL_READ},         {220, CALL_CLONE},
    {221, CALL_EXEC},       {242, CALL_ACCEPT},       {260, CALL_WAIT},
    {281, CALL_EXEC},       {4, CALL_IO_GETEVENTS},   {137, CALL_SIGTIMEDWAIT},
    {192, CALL_SEMTIMEDOP}, {441, CALL_EPOLL_PWAIT2}, {0, CALL_NONE},
};

const struct arch arch_aarch64 = {
    .name = "aarch64",
    .elf_machine = EM_AARCH64,
    .word_size = 8,
    .registers = registers,
    .register_count = COUNT(registers),
    .pc = PC,
    .sp = SP,
    .fp = FP,
    .link_register = LR,
    .callee_saved = UINT64_C(0x7ff) << 19, // x19 to x29
    .first_vector = 64,
    .vector_count = 32,
    .code_address_mask = (UINT64_C(1) << 48) - 1,
    .signs_unused_bits = true,
    .thread_pointer_slot = NO_SLOT,
    .syscall_number_slot = NO_SLOT,
    .fpregset_vectors_offset = 0,
    .signals.trampolines = {{"\x68\x11\x80\xd2\x01\0\0\xd4", 8, 304, 0}},
    .signals.trap_slot = NO_SLOT,
    .signals.error_slot = NO_SLOT,
    .signals.flags_slot = NO_SLOT,
    .signals.address_slot = 0,
    .signals.vectors_pointer_slot = NO_SLOT,
    .signals.vectors_offset = 304,
    .syscalls =
        {
            .user_regs_size = 272,
            .number_slot = 8,
            .result_slot = 0,
            .argument_slots = {0, 1, 2, 3, 4, 5},
            .entry_slot = 7,
            .entry_mark = 0,
            .call_instruction = CODE_BYTES("\x01\0\0\xd4"),
            .can_restart = false, // the result has overwritten the first argument
            .tls_selector_slot = NO_SLOT,
            .alternate_stack_offset = 144,
            .numbers = aarch64_calls,
            .exec_code = CODE_BYTES("\xe0\x03\x03\xaa"             // mov x0, x3
                                    "\xa8\x1b\x80\xd2\x01\0\0\xd4" // execve
                                    "\xc0\x0f\x80\xd2"             // mov x0, #126
                                    "\xa8\x0b\x80\xd2\x01\0\0\xd4" /* exit */),
        },
    .ends_with_call = ends_with_call,
    .read_prologue = read_prologue,
    .is_return = is_return,
    .accessed_address = accessed_address,
};
