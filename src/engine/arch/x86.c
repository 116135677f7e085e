// x86-64 and i386: two tables over the same few instruction patterns.
#include "engine/arch/arch.h"

#include <elf.h>
#include <errno.h>

#define BIT(number) (UINT64_C(1) << (number))
#define CODE(text) text, sizeof(text) - 1

enum { PROLOGUE_STEPS = 64 };

// The size of `ff /2`, a call through a register or memory, from its ModRM and SIB bytes.
static size_t indirect_call_size(uint8_t modrm, uint8_t sib)
{
    unsigned mode = modrm >> 6, base = modrm & 7;
    bool has_sib = mode != 3 && base == 4;
    bool absolute = mode == 0 && (has_sib ? sib & 7 : base) == 5;
    return 2 + has_sib + (mode == 2 || absolute ? 4 : mode == 1);
}

static bool ends_with_call(struct bytes code, uint64_t return_address, struct call *out)
{
    const uint8_t *end = code.data + code.size;
    *out = (struct call){0};
    if (code.size >= 5 && end[-5] == 0xe8) {
        struct cursor distance = cursor_at(code, code.size - 4);
        out->direct = true;
        out->target = return_address + (uint64_t)cursor_int(&distance, 4);
        return true;
    }
    for (size_t size = 2; size <= 7 && size <= code.size; size++) {
        const uint8_t *call = end - size;
        if (call[0] == 0xff && (call[1] & 0x38) == 0x10 &&
            indirect_call_size(call[1], size > 2 ? call[2] : 0) == size)
            return true;
    }
    return false;
}

static bool take(struct cursor *c, const char *pattern, size_t size)
{
    return cursor_left(c) >= size && memcmp(c->pos, pattern, size) == 0 && cursor_take(c, size);
}

// Takes the pattern as an instruction on whole words, which 64-bit code marks with REX.W.
static bool take_wide(const struct arch *arch, struct cursor *c, const char *pattern, size_t size)
{
    struct cursor rest = *c;
    if ((arch->word_size == 8 && !take(&rest, CODE("\x48"))) || !take(&rest, pattern, size))
        return false;
    *c = rest;
    return true;
}

unsigned arch_x86_dwarf_number(const struct arch *arch, unsigned encoded)
{
    static const uint8_t numbers[] = {0, 2, 1, 3, 7, 6, 4, 5};
    return arch->word_size == 8 && encoded < COUNT(numbers) ? numbers[encoded] : encoded;
}

// Takes `push reg` and returns the register's DWARF number, or NO_REGISTER.
static unsigned take_push(const struct arch *arch, struct cursor *c)
{
    struct cursor rest = *c;
    bool extended = arch->word_size == 8 && take(&rest, CODE("\x41"));
    uint8_t opcode = cursor_u8(&rest);
    if ((opcode & 0xf8) != 0x50)
        return NO_REGISTER;
    *c = rest;
    return arch_x86_dwarf_number(arch, (extended ? 8 : 0) + (opcode & 7));
}

// Takes `mov reg, offset(sp)`, by which GCC 16 saves a register where it need not always do so.
static unsigned take_store(const struct arch *arch, struct cursor *c, int64_t *offset)
{
    struct cursor rest = *c;
    bool extended = arch->word_size == 8 && take(&rest, CODE("\x4c\x89"));
    if (!extended && !take_wide(arch, &rest, CODE("\x89")))
        return NO_REGISTER;
    uint8_t modrm = cursor_u8(&rest);
    if (modrm >= 0xc0 || (modrm & 7) != 4 || !take(&rest, CODE("\x24")))
        return NO_REGISTER;
    *offset = modrm < 0x40 ? 0 : cursor_int(&rest, modrm < 0x80 ? 1 : 4);
    *c = rest;
    return arch_x86_dwarf_number(arch, (extended ? 8 : 0) + (modrm >> 3 & 7));
}

// Without a decoder, only the moves between registers that compilers put among the pushes.
static size_t register_move_size(struct bytes code, unsigned word_size)
{
    struct cursor c = cursor_over(code);
    uint8_t opcode = cursor_u8(&c), rex = 0;
    if (word_size == 8 && (opcode & 0xf0) == 0x40) {
        rex = opcode;
        opcode = cursor_u8(&c);
    }
    uint8_t modrm = cursor_u8(&c);
    bool writes_sp = (modrm & 7) == 4 && !(rex & 1);
    bool is_move = (opcode == 0x89 || opcode == 0x31) && modrm >= 0xc0 && !writes_sp;
    return is_move ? (size_t)(c.pos - code.data) : 0;
}

// What compilers put in a prologue to mark a branch target or to probe the stack. The library has
// no decoder to skip them with.
static bool take_filler(struct cursor *c)
{
    return take(c, CODE("\xf3\x0f\x1e\xfa")) || take(c, CODE("\xf3\x0f\x1e\xfb")) || // endbr
           take(c, CODE("\x48\x83\x0c\x24\0")) ||                                    // or $0, (sp)
           take(c, CODE("\x80\x0c\x24\0")) ||                        // the same, of a byte
           take(c, CODE("\x48\xc7\x04\x24\0\0\0\0")) ||              // mov $0, (sp)
           (take(c, CODE("\x4c\x39\xdc\x75")) && cursor_take(c, 1)); // cmp r11, sp; jne
}

static bool read_prologue(const struct arch *arch, struct bytes code, uint64_t executed,
                          plain_instruction_size *skip, struct prologue *out)
{
    struct cursor c = cursor_over(code);
    int64_t depth = arch->word_size; // of sp below the CFA
    int64_t probed = 0;              // what the next subtraction, which is in a loop, will come to
    *out = (struct prologue){.cfa_register = arch->sp, .saved = BIT(arch->pc)};
    out->saved_at[arch->pc] = (int32_t)-depth;
    for (int step = 0; step < PROLOGUE_STEPS && code.size - cursor_left(&c) < executed; step++) {
        int64_t offset = 0;
        unsigned pushed = take_push(arch, &c);
        unsigned stored = pushed != NO_REGISTER ? pushed : take_store(arch, &c, &offset);
        if (stored != NO_REGISTER) {
            depth += pushed != NO_REGISTER ? arch->word_size : 0;
            if (arch->callee_saved & ~out->saved & BIT(stored))
                out->saved_at[stored] = (int32_t)(offset - depth);
            out->saved |= arch->callee_saved & BIT(stored);
        } else if (take_wide(arch, &c, CODE("\x89\xe5")) || take_wide(arch, &c, CODE("\x8b\xec"))) {
            if (out->saved & BIT(arch->fp) && out->saved_at[arch->fp] == -depth) { // mov sp, fp
                out->cfa_register = arch->fp;
                out->cfa_offset = depth;
            }
        } else if (take_wide(arch, &c, CODE("\x83\xec"))) { // sub imm8, sp
            depth += cursor_int(&c, 1);
        } else if (take_wide(arch, &c, CODE("\x81\xec"))) { // sub imm32, sp
            int64_t size = cursor_int(&c, 4);
            depth += probed ? probed : size;
            probed = 0;
        } else if (take(&c, CODE("\x4c\x8d\x9c\x24"))) { // lea -size(sp), r11: GCC's probe loop
            probed = -cursor_int(&c, 4);
        } else if (take(&c, CODE("\x49\x89\xe3\x49\x81\xeb"))) { // and Clang's way to say it
            probed = cursor_int(&c, 4);
        } else if (take_wide(arch, &c, CODE("\x83\xc4"))) { // add imm8, sp
            depth -= cursor_int(&c, 1);
        } else if (take_wide(arch, &c, CODE("\x83\xe4"))) { // and imm8, sp: realigned
            return out->cfa_register == arch->fp;
        } else if (!take_filler(&c)) {
            struct bytes rest = {c.pos, cursor_left(&c)};
            size_t size = (skip ? skip : register_move_size)(rest, arch->word_size);
            if (size == 0)
                break;
            cursor_take(&c, size);
        }
    }
    if (out->cfa_register == arch->sp)
        out->cfa_offset = depth;
    return !c.failed && depth >= arch->word_size;
}

static bool is_return(struct bytes code)
{
    struct cursor c = cursor_over(code);
    return take(&c, CODE("\xc3")) || take(&c, CODE("\xf3\xc3")) || take(&c, CODE("\xf2\xc3"));
}

static const struct register_info x86_64_registers[] = {
    {"rax", 10, 13}, {"rdx", 12, 12}, {"rcx", 11, 14}, {"rbx", 5, 11}, {"rsi", 13, 9},
    {"rdi", 14, 8},  {"rbp", 4, 10},  {"rsp", 19, 15}, {"r8", 9, 0},   {"r9", 8, 1},
    {"r10", 7, 2},   {"r11", 6, 3},   {"r12", 3, 4},   {"r13", 2, 5},  {"r14", 1, 6},
    {"r15", 0, 7},   {"rip", 16, 16},
};

static const struct syscall_number x86_64_calls[] = {
    {0, CALL_READ},         {1, CALL_WRITE},          {3, CALL_CLOSE},
    {7, CALL_POLL},         {15, CALL_SIGRETURN},     {19, CALL_READ},
    {20, CALL_WRITE},       {23, CALL_SELECT},        {35, CALL_SLEEP},
    {42, CALL_CONNECT},     {43, CALL_ACCEPT},        {44, CALL_WRITE},
    {45, CALL_READ},        {46, CALL_WRITE},         {47, CALL_READ},
    {56, CALL_CLONE},       {59, CALL_EXEC},          {60, CALL_EXIT},
    {61, CALL_WAIT},        {62, CALL_KILL},          {72, CALL_FCNTL},
    {73, CALL_FLOCK},       {101, CALL_PTRACE},       {128, CALL_SIGTIMEDWAIT},
    {200, CALL_KILL},       {202, CALL_FUTEX},        {208, CALL_IO_GETEVENTS},
    {219, CALL_RESTART},    {220, CALL_SEMTIMEDOP},   {230, CALL_SLEEP},
    {231, CALL_EXIT_GROUP}, {232, CALL_EPOLL_WAIT},   {234, CALL_KILL},
    {247, CALL_WAITID},     {257, CALL_OPENAT},       {270, CALL_SELECT},
    {271, CALL_PPOLL},      {281, CALL_EPOLL_WAIT},   {288, CALL_ACCEPT},
    {322, CALL_EXEC},       {441, CALL_EPOLL_PWAIT2}, {0, CALL_NONE},
};

const struct arch arch_x86_64 = {
    .name = "x86_64",
    .elf_machine = EM_X86_64,
    .word_size = 8,
    .registers = x86_64_registers,
    .register_count = COUNT(x86_64_registers),
    .pc = 16,
    .sp = 7,
    .fp = 6,
    .link_register = NO_REGISTER,
    .callee_saved = BIT(3) | BIT(6) | BIT(12) | BIT(13) | BIT(14) | BIT(15),
    .first_vector = 17,
    .vector_count = 16,
    .has_x87 = true,
    .code_address_mask = UINT64_MAX,
    .thread_pointer_slot = 21,
    .syscall_number_slot = 15,
    .fpregset_vectors_offset = 160,
    .signals.trampolines = {{CODE("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"), 40, 304},
                            {CODE("\xb8\x0f\0\0\0\x0f\x05"), 40, 304}},
    .signals.trap_slot = 20,
    .signals.error_slot = 19,
    .signals.flags_slot = 17,
    .signals.address_slot = 22,
    .signals.vectors_pointer_slot = 23,
    .signals.vectors_offset = 160,
    .syscalls =
        {
            .user_regs_size = 216,
            .number_slot = 15,
            .result_slot = 10,
            .argument_slots = {14, 13, 12, 7, 9, 8},
            .entry_slot = 10,
            .entry_mark = -ENOSYS,
            .call_instruction = CODE_BYTES("\x0f\x05"),
            .can_restart = true,
            .tls_selector_slot = NO_SLOT,
            .alternate_stack_offset = 24,
            .numbers = x86_64_calls,
            .exec_code = CODE_BYTES("\x4c\x89\xd7"           // mov %r10, %rdi
                                    "\xb8\x3b\0\0\0\x0f\x05" // execve
                                    "\xbf\x7e\0\0\0"         // mov $126, %edi
                                    "\xb8\x3c\0\0\0\x0f\x05" /* exit */),
        },
    .ends_with_call = ends_with_call,
    .read_prologue = read_prologue,
    .is_return = is_return,
};

static const struct register_info i386_registers[] = {
    {"eax", 6, 11}, {"ecx", 1, 10}, {"edx", 2, 9}, {"ebx", 0, 8},   {"esp", 15, 7},
    {"ebp", 5, 6},  {"esi", 3, 5},  {"edi", 4, 4}, {"eip", 12, 14},
};

static const struct syscall_number i386_calls[] = {
    {0, CALL_RESTART},        {1, CALL_EXIT},         {3, CALL_READ},
    {4, CALL_WRITE},          {6, CALL_CLOSE},        {7, CALL_WAIT},
    {11, CALL_EXEC},          {26, CALL_PTRACE},      {37, CALL_KILL},
    {55, CALL_FCNTL},         {114, CALL_WAIT},       {119, CALL_OLD_SIGRETURN},
    {120, CALL_CLONE},        {142, CALL_SELECT},     {143, CALL_FLOCK},
    {145, CALL_READ},         {146, CALL_WRITE},      {162, CALL_SLEEP},
    {168, CALL_POLL},         {173, CALL_SIGRETURN},  {177, CALL_SIGTIMEDWAIT},
    {221, CALL_FCNTL},        {238, CALL_KILL},       {240, CALL_FUTEX},
    {247, CALL_IO_GETEVENTS}, {252, CALL_EXIT_GROUP}, {256, CALL_EPOLL_WAIT},
    {267, CALL_SLEEP},        {270, CALL_KILL},       {284, CALL_WAITID},
    {295, CALL_OPENAT},       {308, CALL_SELECT},     {309, CALL_PPOLL},
    {319, CALL_EPOLL_WAIT},   {358, CALL_EXEC},       {362, CALL_CONNECT},
    {364, CALL_ACCEPT},       {369, CALL_WRITE},      {370, CALL_WRITE},
    {371, CALL_READ},         {372, CALL_READ},       {407, CALL_SLEEP},
    {413, CALL_SELECT},       {414, CALL_PPOLL},      {422, CALL_FUTEX},
    {441, CALL_EPOLL_PWAIT2}, {0, CALL_NONE},
};

const struct arch arch_i386 = {
    .name = "i386",
    .elf_machine = EM_386,
    .word_size = 4,
    .registers = i386_registers,
    .register_count = COUNT(i386_registers),
    .pc = 8,
    .sp = 4,
    .fp = 5,
    .link_register = NO_REGISTER,
    .callee_saved = BIT(3) | BIT(5) | BIT(6) | BIT(7),
    .has_x87 = true,
    .code_address_mask = UINT32_MAX,
    .thread_pointer_slot = NO_SLOT,
    .syscall_number_slot = 11,
    .fpregset_vectors_offset = NO_SLOT,
    .signals.trampolines = {{CODE("\xb8\xad\0\0\0\xcd\x80"), 160, 12},
                            {CODE("\x58\xb8\x77\0\0\0\xcd\x80"), 4, NO_SLOT}},
    .signals.trap_slot = 12,
    .signals.error_slot = 13,
    .signals.flags_slot = 16,
    .signals.address_slot = 21,
    .signals.vectors_pointer_slot = NO_SLOT,
    .signals.vectors_offset = NO_SLOT,
    .syscalls =
        {
            .user_regs_size = 68,
            .number_slot = 11,
            .result_slot = 6,
            .argument_slots = {0, 1, 2, 3, 4, 5},
            .entry_slot = 6,
            .entry_mark = -ENOSYS,
            .call_instruction = CODE_BYTES("\xcd\x80"),
            .can_restart = true,
            .tls_selector_slot = 10,
            .alternate_stack_offset = 152,
            .numbers = i386_calls,
            .exec_code = CODE_BYTES("\x89\xf3"               // mov %esi, %ebx
                                    "\xb8\x0b\0\0\0\xcd\x80" // execve
                                    "\xbb\x7e\0\0\0"         // mov $126, %ebx
                                    "\xb8\x01\0\0\0\xcd\x80" /* exit */),
        },
    .ends_with_call = ends_with_call,
    .read_prologue = read_prologue,
    .is_return = is_return,
};
