#include "tool/control/replay/cpu.h"

#include "engine/base/text.h"
#include "tool/support/must.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

enum { LARGEST_XSAVE_AREA = 16 << 10, CODE_SEGMENT_64 = 0x33 };

bool cpu_read(int tid, struct cpu_state *out)
{
    struct iovec set = {out, sizeof *out};
    return ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &set) == 0 &&
           set.iov_len == sizeof *out && out->cs == CODE_SEGMENT_64;
}

bool cpu_write(int tid, const struct cpu_state *cpu)
{
    struct iovec set = {(void *)cpu, sizeof *cpu};
    return ptrace(PTRACE_SETREGSET, tid, (long)NT_PRSTATUS, &set) == 0;
}

static uint64_t slot(const struct cpu_state *cpu, int index)
{
    uint64_t value;
    arch_read_slot(&arch_x86_64, (struct bytes){(const uint8_t *)cpu, sizeof *cpu}, index, &value);
    return value;
}

uint64_t cpu_register(const struct cpu_state *cpu, unsigned number)
{
    return number < GENERAL_REGISTERS ? slot(cpu, arch_x86_64.registers[number].prstatus_slot) : 0;
}

void cpu_set_register(struct cpu_state *cpu, unsigned number, uint64_t value)
{
    memcpy((uint8_t *)cpu + arch_x86_64.registers[number].prstatus_slot * sizeof value, &value,
           sizeof value);
}

uint64_t cpu_call_argument(const struct cpu_state *cpu, unsigned index)
{
    return slot(cpu, arch_x86_64.syscalls.argument_slots[index]);
}

uint64_t cpu_hash(const struct cpu_state *cpu)
{
    struct cpu_state kept = *cpu;
    kept.rcx = cpu->pc;
    kept.r11 = cpu->sp;
    return hash_bytes(HASH_START, &kept, offsetof(struct cpu_state, call));
}

void cpu_rewind_call(struct cpu_state *cpu)
{
    cpu->pc -= CALL_INSTRUCTION_SIZE;
    cpu->rax = (uint64_t)cpu->call;
    cpu->call = -1;
}

struct bytes cpu_read_extended(struct arena *arena, int tid)
{
    uint8_t area[LARGEST_XSAVE_AREA];
    struct iovec set = {area, sizeof area};
    if (ptrace(PTRACE_GETREGSET, tid, (long)NT_X86_XSTATE, &set) != 0)
        return (struct bytes){0};
    return (struct bytes){must(arena_copy(arena, area, set.iov_len)), set.iov_len};
}

bool cpu_write_extended(int tid, struct bytes state)
{
    struct iovec set = {(void *)state.data, state.size};
    return ptrace(PTRACE_SETREGSET, tid, (long)NT_X86_XSTATE, &set) == 0;
}
