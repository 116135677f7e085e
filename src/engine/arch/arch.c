#include "engine/arch/arch.h"

static const struct arch *const architectures[] = {&arch_x86_64, &arch_i386, &arch_aarch64};

const struct arch *arch_for_elf(unsigned elf_machine, unsigned word_size)
{
    for (size_t i = 0; i < COUNT(architectures); i++)
        if (architectures[i]->elf_machine == elf_machine &&
            architectures[i]->word_size == word_size)
            return architectures[i];
    return NULL;
}

const struct arch *arch_for_user_regs(size_t size)
{
    for (size_t i = 0; i < COUNT(architectures); i++)
        if (architectures[i]->syscalls.user_regs_size == size)
            return architectures[i];
    return NULL;
}

const struct arch *arch_of_host(void)
{
#if defined(__x86_64__)
    return &arch_x86_64;
#elif defined(__aarch64__)
    return &arch_aarch64;
#else
#error "Inquest runs on x86-64 and AArch64"
#endif
}

enum call_kind arch_call_kind(const struct arch *arch, uint64_t number)
{
    for (const struct syscall_number *call = arch->syscalls.numbers; call->kind != CALL_NONE;
         call++)
        if (call->number == number)
            return call->kind;
    return CALL_OTHER;
}

bool arch_call_argument(const struct arch *arch, const struct registers *registers, unsigned index,
                        uint64_t *out)
{
    for (unsigned i = 0; i < arch->register_count; i++)
        if (arch->registers[i].prstatus_slot == arch->syscalls.argument_slots[index])
            return registers_get(registers, i, out);
    return false;
}

const struct signal_trampoline *arch_trampoline_in(const struct arch *arch, struct bytes code)
{
    for (const struct signal_trampoline *t = arch->signals.trampolines; t->code; t++)
        if (code.size >= t->code_size && memcmp(code.data, t->code, t->code_size) == 0)
            return t;
    return NULL;
}

bool arch_read_slot(const struct arch *arch, struct bytes words, int slot, uint64_t *out)
{
    struct cursor c = cursor_at(words, (uint64_t)slot * arch->word_size);
    *out = cursor_uint(&c, arch->word_size);
    return !c.failed;
}

void registers_from_prstatus(const struct arch *arch, struct bytes user_regs, struct registers *out)
{
    *out = (struct registers){0};
    uint64_t value;
    for (unsigned i = 0; i < arch->register_count; i++)
        if (arch_read_slot(arch, user_regs, arch->registers[i].prstatus_slot, &value))
            registers_set(out, i, value);
}

void registers_from_context(const struct arch *arch, struct bytes sigcontext, struct registers *out)
{
    *out = (struct registers){0};
    uint64_t value;
    for (unsigned i = 0; i < arch->register_count; i++)
        if (arch_read_slot(arch, sigcontext, arch->registers[i].context_slot, &value))
            registers_set(out, i, value);
}

bool vectors_from_fpregset(const struct arch *arch, struct bytes fpregset, struct vectors *out)
{
    size_t size = (size_t)arch->vector_count * VECTOR_SIZE;
    struct bytes part = bytes_clip(fpregset, (uint64_t)arch->fpregset_vectors_offset, size);
    if (!part.data || part.size != size)
        return false;
    memcpy(out->value, part.data, size);
    out->fpregset_size = min_u64(fpregset.size, sizeof out->fpregset);
    memcpy(out->fpregset, fpregset.data, out->fpregset_size);
    return true;
}
