#include "engine/unwind/parked.h"

#include <string.h>

enum { SIGCONTEXT_SIZE = 512, LONGEST_CALL_CODE = 4 };

// Registers are by DWARF number.
static const struct convention {
    const struct arch *arch;
    unsigned context, mark, number;
    const char *code; // of a system call
    size_t code_size;
} conventions[] = {
    {.arch = &arch_x86_64,
     .context = 8,
     .mark = 9,
     .number = 0,
     .code = "\x0f\x05",
     .code_size = 2},
    {.arch = &arch_aarch64,
     .context = 4,
     .mark = 5,
     .number = 8,
     .code = "\1\0\0\xd4",
     .code_size = 4},
};

static void restore(const struct convention *convention, struct memory *memory,
                    struct thread_state *thread)
{
    uint8_t context[SIGCONTEXT_SIZE], code[LONGEST_CALL_CODE];
    uint64_t *values = thread->registers.value;
    if (values[convention->mark] != PARKED_MARK ||
        !memory_read(memory, values[convention->context], context, sizeof context))
        return;
    registers_from_context(convention->arch, (struct bytes){context, sizeof context},
                           &thread->registers);
    thread->vectors = NULL;
    // The kernel has wound an interrupted call back, so that it would be made again.
    uint64_t *pc = &values[convention->arch->pc];
    thread->in_system_call = memory_read(memory, *pc, code, convention->code_size) &&
                             memcmp(code, convention->code, convention->code_size) == 0;
    thread->system_call = thread->in_system_call ? values[convention->number] : 0;
    if (thread->in_system_call)
        *pc += convention->code_size;
}

void parked_thread_restore(const struct arch *arch, struct memory *memory,
                           struct thread_state *thread)
{
    for (size_t i = 0; i < COUNT(conventions); i++)
        if (conventions[i].arch == arch)
            restore(&conventions[i], memory, thread);
}
