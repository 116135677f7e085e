#include "engine/base/text.h"
#include "engine/report/cause.h"

#include <signal.h>

enum { SIGINFO_HEAD = 32, CONTEXT_BYTES = 288, X86_RESUME_FLAG = 1 << 16, X86_PAGE_FAULT = 14 };

static int signal_of_x86_trap(uint64_t trap)
{
    static const int signals[] = {
        [0] = SIGFPE,   [6] = SIGILL,  [12] = SIGBUS, [13] = SIGSEGV,
        [14] = SIGSEGV, [16] = SIGFPE, [17] = SIGBUS, [19] = SIGFPE,
    };
    return trap < COUNT(signals) ? signals[trap] : 0;
}

// Trap 0 is also what a thread has that never trapped, and a signal that arrives while the kernel
// fetches a page finds the resume flag set.
static bool is_x86_division(struct space *space, uint64_t pc)
{
    uint8_t code[8] = {0};
    size_t at = 0;
    if (space->memory.read(&space->memory, pc, code, sizeof code) == 0)
        return true; // there is no telling
    while (at < sizeof code - 2 && ((code[at] & 0xfc) == 0x64 || (code[at] & 0xf0) == 0x40))
        at++;
    return (code[at] & 0xfe) == 0xf6 && (code[at + 1] & 0x30) == 0x30;
}

// The context's address may be that of a fault long past, so the instruction must bear it out.
static struct fault aarch64_fault_at(struct space *space, const struct frame *frame,
                                     uint64_t address)
{
    enum { LONGEST_ACCESS = 64 };
    const struct fault access = {.signal = SIGSEGV, .has_address = true, .address = address};
    uint8_t code[4];
    uint64_t used;
    if (address == frame->pc && !space_is_executable(space, address))
        return access;
    if (!memory_read(&space->memory, frame->pc, code, sizeof code))
        return (struct fault){0};
    struct cursor c = cursor_over((struct bytes){code, sizeof code});
    uint32_t instruction = cursor_u32(&c);
    if (instruction >> 16 == 0) // udf
        return (struct fault){.signal = SIGILL};
    if ((instruction & 0xffe0001f) == 0xd4200000) // brk
        return (struct fault){.signal = SIGTRAP};
    bool agrees = space->arch->accessed_address((struct bytes){code, sizeof code},
                                                &frame->registers, &used) &&
                  ((address - used) & space->code_address_mask) < LONGEST_ACCESS;
    return agrees ? access : (struct fault){0};
}

// The kernel writes a siginfo only for a handler that asks for one, so that part of its frame may
// be old junk. The saved context is always there, and on x86 its resume flag marks a real fault.
static struct fault fault_under(struct space *space, const struct frame *kernel_frame,
                                const struct frame *interrupted)
{
    const struct arch *arch = space->arch;
    const struct signal_layout *layout = &arch->signals;
    const struct signal_trampoline *trampoline = kernel_frame->trampoline;
    uint64_t sp = kernel_frame->registers.value[arch->sp], address, flags, trap;
    uint8_t info[SIGINFO_HEAD], saved[CONTEXT_BYTES];
    struct fault told = {0};
    if (trampoline->siginfo_offset != NO_SLOT &&
        memory_read(&space->memory, sp + (uint64_t)trampoline->siginfo_offset, info, sizeof info))
        told = fault_from_siginfo(arch, (struct bytes){info, sizeof info});
    if (told.signal == SIGABRT && told.code == SI_TKILL &&
        snapshot_is_sender(space->snapshot, &told))
        return told;

    struct bytes context = {saved, space->memory.read(&space->memory,
                                                      sp + (uint64_t)trampoline->context_offset,
                                                      saved, sizeof saved)};
    arch_read_slot(arch, context, layout->address_slot, &address);
    bool agrees = told.has_address &&
                  (told.address == address || told.signal == SIGILL || told.signal == SIGFPE);
    if (!arch_read_slot(arch, context, layout->trap_slot, &trap))
        return agrees ? told : aarch64_fault_at(space, interrupted, address);
    arch_read_slot(arch, context, layout->flags_slot, &flags);
    int signal = flags & X86_RESUME_FLAG ? signal_of_x86_trap(trap) : 0;
    if (signal && trap == 0 && !is_x86_division(space, interrupted->pc))
        signal = 0;
    if (signal && agrees &&
        (told.signal == signal || (trap == X86_PAGE_FAULT && told.signal == SIGBUS)))
        return told;
    return (struct fault){
        .signal = signal, .has_address = trap == X86_PAGE_FAULT, .address = address};
}

// Go's handler returns at once, into a call to sigpanic that it plants on the faulting frame.
static int signal_behind_go_panic(const struct stack *stack, size_t index)
{
    if (index == 0 ||
        !text_equal(stack_frame_function(stack->frames.items[index]), "runtime.sigpanic"))
        return 0;
    const struct place *places[] = {stack->frames.items[index]->place,
                                    stack->frames.items[index - 1]->place};
    for (size_t i = 0; i < COUNT(places); i++) {
        const char *called = places[i] ? places[i]->calls.items[0].function : NULL;
        if (text_starts_with(called, "runtime.panicmem"))
            return SIGSEGV;
        if (text_equal(called, "runtime.panicdivide") || text_equal(called, "runtime.panicfloat"))
            return SIGFPE;
    }
    return 0;
}

// The return from a handler forgets that the thread was in one.
static bool follows_system_call(struct space *space, const struct thread_state *thread)
{
    enum { X86_SYSCALL = 0x050f, X86_INT_80 = 0x80cd };
    const uint64_t aarch64_svc = 0xd4000001;
    uint64_t code, size = space->arch->syscalls.call_instruction.size;
    return memory_read_uint(&space->memory, thread->registers.value[space->arch->pc] - size, size,
                            &code) &&
           (code == X86_SYSCALL || code == X86_INT_80 || code == aarch64_svc);
}

// A handler that resets its signal, raises it and returns has it delivered back at the fault, where
// no system call could have sent it.
static bool was_raised_again(struct space *space, const struct stack *stack)
{
    const struct snapshot *snapshot = space->snapshot;
    int signal = snapshot->fault.signal;
    return (signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL) &&
           snapshot->fault.code == SI_TKILL && snapshot_is_sender(snapshot, &snapshot->fault) &&
           stack->thread && !stack->thread->in_system_call &&
           !follows_system_call(space, stack->thread);
}

// qemu's cores have no siginfo.
static void work_out_address(struct analysis *analysis)
{
    struct space *space = analysis->space;
    const struct stack_frame *faulting = analysis_fault_frame(analysis);
    struct fault *fault = &analysis->fault;
    uint8_t code[4];
    if (fault->signal == SIGSEGV && !fault->has_code && !fault->has_address && faulting &&
        space->arch->accessed_address &&
        memory_read(&space->memory, faulting->frame.pc, code, sizeof code))
        fault->has_address = space->arch->accessed_address(
            (struct bytes){code, sizeof code}, &faulting->frame.registers, &fault->address);
}

void cause_find_first_fault(struct analysis *analysis)
{
    const struct snapshot *snapshot = analysis->space->snapshot;
    const struct stack *stack = &analysis->stacks[0];
    analysis->fault = snapshot->fault;
    if (!snapshot->fault.signal || snapshot->fault.signal == SIGKILL)
        return;
    if (was_raised_again(analysis->space, stack))
        analysis->fault = (struct fault){.signal = snapshot->fault.signal};
    for (size_t i = 0; i + 1 < stack->frames.count; i++) {
        const struct frame *frame = &stack->frames.items[i]->frame;
        struct fault earlier = {.signal = signal_behind_go_panic(stack, i)};
        if (frame->trampoline && !snapshot->is_first_fault)
            earlier = fault_under(analysis->space, frame, &stack->frames.items[i + 1]->frame);
        const struct fault *hidden = stack->frames.items[i + 1]->frame.fault;
        if (hidden && !snapshot->is_first_fault)
            earlier = *hidden;
        if (earlier.signal) {
            analysis->fault = earlier;
            analysis->fault_frame = i + 1;
        }
    }
    work_out_address(analysis);
}
