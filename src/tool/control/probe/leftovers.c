#include "tool/control/probe/leftovers.h"

#include "engine/base/file.h"
#include "engine/base/memory.h"
#include "tool/control/probe/injection.h"
#include "tool/support/must.h"

#include <sys/mman.h>

enum { MPROTECT_X86_64 = 10, MPROTECT_I386 = 125, STACK_POINTER = 4 };

// mov %source, offset(%base)
struct store_instruction {
    uint64_t address;
    unsigned source, base; // as the instruction numbers them
    int64_t offset;
};

struct leftovers {
    struct store_instruction store;
    VECTOR(struct code_word {
        uint64_t address;
        uint32_t value;
    }) words;
};

// Its bytes may as well lie within other instructions. A page with a trap is known to be code.
static struct store_instruction find_store(const struct breakpoints *table, uint64_t page)
{
    enum { OPCODE = 0x89, WITH_BYTE_OFFSET = 1, SIZE = 3 };
    uint8_t code[PAGE];
    bool is_read = file_read_at(table->memory_fd, page, code, sizeof code);
    for (size_t at = 0; is_read && at + SIZE <= sizeof code; at++) {
        struct store_instruction store = {page + at, code[at + 1] >> 3 & 7, code[at + 1] & 7,
                                          sign_extend(code[at + 2], 1)};
        bool fits = code[at] == OPCODE && code[at + 1] >> 6 == WITH_BYTE_OFFSET &&
                    store.source != store.base && store.base != STACK_POINTER;
        for (size_t i = 0; fits && i < SIZE; i++)
            fits = !breakpoints_find(table, store.address + i);
        if (fits)
            return store;
    }
    return (struct store_instruction){0};
}

struct leftovers *leftovers_find(struct arena *arena, const struct breakpoints *parent,
                                 bool counts_lifted)
{
    struct leftovers found = {0};
    breakpoints_for_each (breakpoint, parent) {
        uint64_t address = align_down(breakpoint->patch.address, sizeof(uint32_t));
        uint8_t bytes[sizeof(uint32_t)];
        if (breakpoint->is_unmapped || !(breakpoint->is_planted || counts_lifted) ||
            !code_patch_fits(&breakpoint->patch, parent->memory_fd, false) ||
            !file_read_at(parent->memory_fd, address, bytes, sizeof bytes))
            continue;
        for (size_t i = 0; i < sizeof bytes; i++) {
            const struct breakpoint *here = breakpoints_find(parent, address + i);
            if (here && bytes[i] == TRAP_INSTRUCTION)
                bytes[i] = here->patch.code[0];
        }
        must_push(arena, &found.words,
                  (struct code_word){address, bytes_u32((struct bytes){bytes, sizeof bytes}, 0)});
        if (!found.store.address)
            found.store = find_store(parent, align_down(address, PAGE));
    }
    return found.store.address ? must(arena_copy(arena, &found, sizeof found)) : NULL;
}

// The child is just past the system call that made it.
static bool protect(const struct live_registers *registers, uint64_t address, int access)
{
    const struct arch *arch = registers->arch;
    const uint64_t arguments[] = {align_down(address, PAGE), PAGE, (uint64_t)access};
    return inject_call(registers, live_pc(registers) - arch->syscalls.call_instruction.size,
                       arch == &arch_x86_64 ? MPROTECT_X86_64 : MPROTECT_I386, arguments,
                       COUNT(arguments)) == 0;
}

static void set_register(struct live_registers *registers, unsigned encoded, uint64_t value)
{
    const struct arch *arch = registers->arch;
    live_set_slot(registers, arch->registers[arch_x86_dwarf_number(arch, encoded)].prstatus_slot,
                  value);
}

void leftovers_remove(struct breakpoints *table, int tid)
{
    struct live_registers registers;
    if (!table || !table->leftovers || !live_registers_read(tid, &registers))
        return;
    const struct store_instruction *store = &table->leftovers->store;
    vector_for_each (word, &table->leftovers->words) {
        struct live_registers step = registers;
        set_register(&step, store->source, word->value);
        set_register(&step, store->base, word->address - (uint64_t)store->offset);
        live_set_pc(&step, store->address);
        if (!protect(&registers, word->address, PROT_READ | PROT_WRITE | PROT_EXEC))
            break;
        inject_step(&registers, &step);
        protect(&registers, word->address, PROT_READ | PROT_EXEC);
    }
    table->leftovers = NULL;
}
