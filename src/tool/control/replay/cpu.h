/* cpu.h: the general registers of a stopped x86-64 thread, as the kernel lays them out. */
#pragma once

#include "engine/arch/arch.h"
#include "engine/base/arena.h"

// DWARF numbers.
enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, GENERAL_REGISTERS = 16 };
enum { CALL_INSTRUCTION_SIZE = 2 };

struct cpu_state {
    uint64_t r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi;
    int64_t call; // the number of the system call that it is in, or -1
    uint64_t pc, cs, flags, sp, ss, fs_base, gs_base, ds, es, fs, gs;
};

// False if the thread has gone or is of another kind.
bool cpu_read(int tid, struct cpu_state *out);
bool cpu_write(int tid, const struct cpu_state *cpu);

uint64_t cpu_register(const struct cpu_state *cpu, unsigned number);
void cpu_set_register(struct cpu_state *cpu, unsigned number, uint64_t value);
uint64_t cpu_call_argument(const struct cpu_state *cpu, unsigned index);

// Of the pc and the general registers, but for the two that a system call destroys.
uint64_t cpu_hash(const struct cpu_state *cpu);

// From the stop on entering a system call, to just before its instruction.
void cpu_rewind_call(struct cpu_state *cpu);

// All the other registers. Empty on failure.
struct bytes cpu_read_extended(struct arena *arena, int tid);
bool cpu_write_extended(int tid, struct bytes state);
