#include "tool/target/dump/live_thread.h"

#include "tool/support/clock.h"
#include "tool/target/dump/live_proc.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    // The kernel's own results for an interrupted call, which only a tracer sees.
    RESTART_FIRST = 512,
    RESTART_UNLESS_HANDLED = 514,
    RESTART_LAST = 516,

    GET_THREAD_AREA = 25,
    LARGEST_FPREGSET = 528,
    EAGER_POLLS = 200,
    POLL_MICROSECONDS = 200,
};

long live_request(int request, int tid, long value)
{
    return syscall(SYS_ptrace, (long)request, (long)tid, 0L, value);
}

int live_await_stop(int tid, double deadline)
{
    for (int polls = 0;; polls++) {
        siginfo_t info = {0};
        if (waitid(P_PID, tid, &info, WSTOPPED | WEXITED | WNOWAIT | WNOHANG | __WALL) != 0)
            return STOP_GONE;
        if (info.si_pid)
            return info.si_code == CLD_TRAPPED ? info.si_status : STOP_GONE;
        if (monotonic_seconds() > deadline)
            return STOP_LATE;
        if (polls < EAGER_POLLS)
            sched_yield();
        else if (proc_has_exited(tid)) // a main thread's end is not told while others live
            return STOP_GONE;
        else
            usleep(POLL_MICROSECONDS);
    }
}

void live_detach(int tid, int stop)
{
    live_request(PTRACE_DETACH, tid, stop > 0 && stop < NSIG ? stop : 0);
}

// Returns the size of the set, or 0.
static size_t read_set(int tid, long type, void *out, size_t size)
{
    struct iovec set = {out, size};
    return ptrace(PTRACE_GETREGSET, tid, type, &set) == 0 ? set.iov_len : 0;
}

bool live_registers_read(int tid, struct live_registers *out)
{
    out->tid = tid;
    out->arch = arch_for_user_regs(read_set(tid, NT_PRSTATUS, out->words, sizeof out->words));
    return out->arch != NULL;
}

bool live_registers_write(struct live_registers *registers)
{
    struct iovec set = {registers->words, registers->arch->syscalls.user_regs_size};
    return ptrace(PTRACE_SETREGSET, registers->tid, (long)NT_PRSTATUS, &set) == 0;
}

static struct bytes words_of(const struct live_registers *registers)
{
    return (struct bytes){registers->words, registers->arch->syscalls.user_regs_size};
}

uint64_t live_slot(const struct live_registers *registers, int slot)
{
    uint64_t value;
    arch_read_slot(registers->arch, words_of(registers), slot, &value);
    return value;
}

static int64_t signed_slot(const struct live_registers *registers, int slot)
{
    return sign_extend(live_slot(registers, slot), registers->arch->word_size);
}

void live_set_slot(struct live_registers *registers, int slot, uint64_t value)
{
    size_t size = registers->arch->word_size;
    memcpy(registers->words + (size_t)slot * size, &value, size);
}

uint64_t live_pc(const struct live_registers *registers)
{
    const struct arch *arch = registers->arch;
    return live_slot(registers, arch->registers[arch->pc].prstatus_slot);
}

void live_set_pc(struct live_registers *registers, uint64_t pc)
{
    const struct arch *arch = registers->arch;
    live_set_slot(registers, arch->registers[arch->pc].prstatus_slot, pc);
}

uint64_t live_sp(const struct live_registers *registers)
{
    const struct arch *arch = registers->arch;
    return live_slot(registers, arch->registers[arch->sp].prstatus_slot);
}

static bool is_call_instruction(const struct live_registers *registers, uint64_t address)
{
    struct bytes wanted = registers->arch->syscalls.call_instruction;
    uint8_t code[8];
    return bytes_equal(wanted,
                       (struct bytes){code, live_read(registers->tid, address, code, wanted.size)});
}

static bool in_call(const struct live_registers *registers)
{
    const struct syscall_abi *abi = &registers->arch->syscalls;
    if (registers->arch->syscall_number_slot != NO_SLOT)
        return signed_slot(registers, abi->number_slot) >= 0;
    uint64_t pc = live_pc(registers); // already wound back if the call is to be made again
    return is_call_instruction(registers, pc - abi->call_instruction.size) ||
           is_call_instruction(registers, pc);
}

enum call_kind live_call(const struct live_registers *registers)
{
    uint64_t number = live_slot(registers, registers->arch->syscalls.number_slot);
    return in_call(registers) ? arch_call_kind(registers->arch, number) : CALL_NONE;
}

uint64_t live_argument(const struct live_registers *registers, unsigned index)
{
    return live_slot(registers, registers->arch->syscalls.argument_slots[index]);
}

static int64_t live_result(const struct live_registers *registers)
{
    return signed_slot(registers, registers->arch->syscalls.result_slot);
}

bool live_call_is_ahead(const struct live_registers *registers)
{
    return signed_slot(registers, registers->arch->syscalls.entry_slot) ==
           registers->arch->syscalls.entry_mark;
}

uint64_t live_call_end(const struct live_registers *registers)
{
    const struct syscall_abi *abi = &registers->arch->syscalls;
    uint64_t pc = live_pc(registers);
    bool is_rewound = !abi->can_restart && is_call_instruction(registers, pc);
    return pc + (is_rewound ? abi->call_instruction.size : 0);
}

bool live_was_waiting(const struct live_registers *registers)
{
    int64_t result = live_result(registers);
    if (!in_call(registers))
        return false;
    if (live_call_end(registers) != live_pc(registers))
        return true;
    return result == -EINTR || (result <= -RESTART_FIRST && result >= -RESTART_LAST);
}

bool live_restart_call(struct live_registers *registers)
{
    if (live_result(registers) != -EINTR)
        return false;
    enum call_kind call = live_call(registers);
    if (call == CALL_NONE || call == CALL_CLOSE) // an interrupted close has still closed
        return false;
    int noted = -1; // which it still is at a STOP_AT_CALL
    if (!registers->arch->syscalls.can_restart &&
        (!read_set(registers->tid, NT_ARM_SYSTEM_CALL, &noted, sizeof noted) || noted < 0))
        return false;
    live_set_slot(registers, registers->arch->syscalls.result_slot,
                  (uint64_t)-RESTART_UNLESS_HANDLED);
    return live_registers_write(registers);
}

void live_put_off_call(struct live_registers *registers)
{
    const struct syscall_abi *abi = &registers->arch->syscalls;
    if (abi->can_restart) {
        live_set_slot(registers, abi->result_slot, live_slot(registers, abi->number_slot));
        live_set_slot(registers, abi->number_slot, UINT64_MAX);
    } else {
        ptrace(PTRACE_SETREGSET, registers->tid, (long)NT_ARM_SYSTEM_CALL,
               &(struct iovec){&(int){-1}, sizeof(int)});
    }
    live_set_pc(registers, live_pc(registers) - abi->call_instruction.size);
    live_registers_write(registers);
}

static uint64_t read_thread_pointer(const struct live_registers *registers)
{
    const struct syscall_abi *abi = &registers->arch->syscalls;
    if (registers->arch->thread_pointer_slot != NO_SLOT)
        return live_slot(registers, registers->arch->thread_pointer_slot);
    if (abi->tls_selector_slot != NO_SLOT) {
        uint32_t descriptor[4] = {0}; // struct user_desc: index, base, limit, flags
        uint64_t index = live_slot(registers, abi->tls_selector_slot) >> 3;
        syscall(SYS_ptrace, (long)GET_THREAD_AREA, (long)registers->tid, index, descriptor);
        return descriptor[1];
    }
    uint64_t pointer = 0;
    read_set(registers->tid, NT_ARM_TLS, &pointer, sizeof pointer);
    return pointer;
}

void live_thread_state(const struct live_registers *registers, struct vectors *vectors,
                       struct thread_state *out)
{
    const struct arch *arch = registers->arch;
    *out = (struct thread_state){
        .id = registers->tid,
        .thread_pointer = read_thread_pointer(registers),
        .in_system_call = in_call(registers),
        .system_call = live_slot(registers, registers->arch->syscalls.number_slot),
    };
    registers_from_prstatus(arch, words_of(registers), &out->registers);
    thread_keep_user_regs(out, words_of(registers));

    uint8_t set[LARGEST_FPREGSET];
    size_t size = arch->vector_count ? read_set(registers->tid, NT_FPREGSET, set, sizeof set) : 0;
    if (size && vectors_from_fpregset(arch, (struct bytes){set, size}, vectors))
        out->vectors = vectors;
}

size_t live_read(int tid, uint64_t address, void *out, size_t size)
{
    struct iovec local = {out, size}, remote = {(void *)(uintptr_t)address, size};
    ssize_t got = process_vm_readv(tid, &local, 1, &remote, 1, 0);
    return got > 0 ? (size_t)got : 0;
}

bool live_write(int tid, uint64_t address, const void *bytes, size_t size)
{
    int fd = open(proc_path(tid, "mem").text, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool written = pwrite(fd, bytes, size, (off_t)address) == (ssize_t)size;
    close(fd);
    return written;
}

uint64_t live_read_word(const struct live_registers *registers, uint64_t address)
{
    uint64_t word = 0;
    live_read(registers->tid, address, &word, registers->arch->word_size);
    return word;
}
