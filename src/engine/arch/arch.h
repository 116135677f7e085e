/* arch.h: a processor as data, so that any host can read any target.
 *
 * Registers go by their DWARF numbers everywhere. To add an architecture, fill in one struct arch
 * and list it in arch.c.
 *
 * Signals: safe. */
#pragma once

#include "engine/base/cursor.h"

enum {
    MAX_REGISTERS = 33,
    MAX_VECTORS = 32,
    VECTOR_SIZE = 16,
    NO_REGISTER = 0xff,
    NO_SLOT = -1,
    LONGEST_CALL = 8,
    STACK_RED_ZONE = 128, // below the stack pointer, which a function may use on x86-64
};

struct registers {
    uint64_t value[MAX_REGISTERS];
    uint64_t known; // one bit a register
};

static inline bool registers_get(const struct registers *registers, uint64_t number, uint64_t *out)
{
    bool known = number < MAX_REGISTERS && registers->known >> number & 1;
    *out = known ? registers->value[number] : 0;
    return known;
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->value[number] = value;
    registers->known |= UINT64_C(1) << number;
}

// The low 16 bytes of the registers that hold floating-point arguments.
struct vectors {
    uint8_t value[MAX_VECTORS][VECTOR_SIZE];
    uint8_t fpregset[528]; // the whole set that they came from, for a core
    size_t fpregset_size;
};

// A slot is an index into an array of words.
struct register_info {
    const char *name;
    uint8_t prstatus_slot; // in user_regs_struct: a core's NT_PRSTATUS, or PTRACE_GETREGSET
    uint8_t context_slot;  // in the sigcontext that the kernel saves for a handler
};

// The code that a signal handler returns to, and where the kernel's frame lies from sp there.
struct signal_trampoline {
    const char *code;
    unsigned code_size;
    int context_offset;
    int siginfo_offset; // or NO_SLOT
};

struct signal_layout {
    struct signal_trampoline trampolines[3]; // ends at one without code
    int trap_slot, error_slot, flags_slot, address_slot;
    int vectors_pointer_slot; // NO_SLOT: vectors_offset counts from the context itself
    int vectors_offset;       // NO_SLOT: they are not read
};

enum call_kind {
    CALL_NONE, // the thread is in no system call
    CALL_OTHER,
    CALL_ACCEPT,
    CALL_CLONE,
    CALL_CLOSE,
    CALL_CONNECT,
    CALL_EPOLL_PWAIT2,
    CALL_EPOLL_WAIT,
    CALL_EXEC,
    CALL_EXIT,
    CALL_EXIT_GROUP,
    CALL_FCNTL,
    CALL_FLOCK,
    CALL_FUTEX,
    CALL_IO_GETEVENTS,
    CALL_KILL,
    CALL_OLD_SIGRETURN,
    CALL_OPENAT,
    CALL_POLL,
    CALL_PPOLL,
    CALL_PTRACE,
    CALL_READ,    // or receive
    CALL_RESTART, // a timed wait goes on after a signal
    CALL_SELECT,
    CALL_SEMTIMEDOP,
    CALL_SIGRETURN,
    CALL_SIGTIMEDWAIT,
    CALL_SLEEP,
    CALL_WAIT,
    CALL_WAITID,
    CALL_WRITE, // or send
};

enum { CALL_ARGUMENTS = 6, LARGEST_USER_REGS = 272 };

struct syscall_number {
    uint16_t number;
    enum call_kind kind;
};

// clang-format off
#define CODE_BYTES(text) {(const uint8_t *)(text), sizeof(text) - 1}
// clang-format on

// How system calls are made, as far as a tracer needs to know. Slots are in user_regs_struct.
struct syscall_abi {
    size_t user_regs_size;
    int number_slot, result_slot, argument_slots[CALL_ARGUMENTS];
    int entry_slot; // holds entry_mark at the stop before a call, and not at the one after
    int64_t entry_mark;
    struct bytes call_instruction;
    bool can_restart;                // a tracer can have a call made again
    int tls_selector_slot;           // where the thread pointer lies behind a segment; or NO_SLOT
    unsigned alternate_stack_offset; // of uc_stack, from sp at a handler's first instruction
    const struct syscall_number *numbers; // ends at CALL_NONE

    // Code that calls execve with the path in argument 3, and exits with 126 if that fails.
    struct bytes exec_code;
};

struct call {
    bool direct;
    uint64_t target; // of a direct call
};

// What a function has done to the stack so far, as its first instructions tell.
struct prologue {
    unsigned cfa_register; // sp, or fp once the function has set it up
    int64_t cfa_offset;
    uint64_t saved;                  // one bit for each register that was pushed
    int32_t saved_at[MAX_REGISTERS]; // from the CFA
};

// The size of the instruction that begins `code`; 0 if it is unknown, jumps or may move sp.
typedef size_t plain_instruction_size(struct bytes code, unsigned word_size);

struct arch {
    const char *name;
    uint16_t elf_machine;
    uint8_t word_size;

    const struct register_info *registers;
    uint8_t register_count;
    uint8_t pc, sp, fp;
    uint8_t link_register; // NO_REGISTER where a call pushes its return address
    uint64_t callee_saved; // one bit a register
    uint8_t first_vector, vector_count;
    bool has_x87;
    uint64_t code_address_mask; // clears a pointer-authentication signature
    bool signs_unused_bits;     // so the signature is longer where addresses are shorter

    int thread_pointer_slot;     // in user_regs_struct, or NO_SLOT
    int syscall_number_slot;     // in user_regs_struct, or NO_SLOT
    int fpregset_vectors_offset; // in NT_FPREGSET, or NO_SLOT
    struct signal_layout signals;
    struct syscall_abi syscalls;

    // Whether `code`, which ends at return_address, ends with a call.
    bool (*ends_with_call)(struct bytes code, uint64_t return_address, struct call *out);
    // Follows `code` from a function's start through the `executed` bytes that have run.
    // `skip` may be NULL. False when the code does something that it cannot follow.
    bool (*read_prologue)(const struct arch *arch, struct bytes code, uint64_t executed,
                          plain_instruction_size *skip, struct prologue *out);
    // Whether `code` begins with a return.
    bool (*is_return)(struct bytes code);
    // Optional. The address that a plain load or store at the start of `code` uses.
    bool (*accessed_address)(struct bytes code, const struct registers *registers, uint64_t *out);
};

extern const struct arch arch_x86_64, arch_i386, arch_aarch64;

// NULL for one that is not supported.
const struct arch *arch_for_elf(unsigned elf_machine, unsigned word_size);
const struct arch *arch_for_user_regs(size_t size);
const struct arch *arch_of_host(void);

// The DWARF number of an x86 general register, from its number in an instruction.
unsigned arch_x86_dwarf_number(const struct arch *arch, unsigned encoded);

// CALL_OTHER for a system call that the table does not list.
enum call_kind arch_call_kind(const struct arch *arch, uint64_t number);
// A system call's argument, counted from 0. False if its register is not known.
bool arch_call_argument(const struct arch *arch, const struct registers *registers, unsigned index,
                        uint64_t *out);

// Each leaves unknown the registers that its bytes are too short for.
void registers_from_prstatus(const struct arch *arch, struct bytes user_regs,
                             struct registers *out);
void registers_from_context(const struct arch *arch, struct bytes sigcontext,
                            struct registers *out);
bool vectors_from_fpregset(const struct arch *arch, struct bytes fpregset, struct vectors *out);

// The trampoline that begins `code`, or NULL.
const struct signal_trampoline *arch_trampoline_in(const struct arch *arch, struct bytes code);

// Reads one slot. False for NO_SLOT, or one past the end.
bool arch_read_slot(const struct arch *arch, struct bytes words, int slot, uint64_t *out);
