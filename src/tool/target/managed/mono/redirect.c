#include "tool/target/managed/mono/redirect.h"

#include "engine/unwind/guess.h"
#include "tool/support/must.h"
#include "tool/target/managed/mono/moves.h"

#include <signal.h>

enum { CONTEXT_PC = X86_REGISTERS, FAKED_FRAME_LIMIT = 1024, CONTEXT_ABOVE_CALL = 32 };

// Offsets from a ucontext.
enum { SAVED_STACK = 16, SAVED_DI = 104, SAVED_SP = 160, SAVED_SIGINFO = 304, SIGINFO_HEAD = 32 };

enum {
    THREAD_DATA_REACH = 4096, // on either side of the thread pointer
    JIT_DATA_WORDS = 16,
    SIGNAL_STACK_LIMIT = 1 << 20,
    SIGNAL_FRAME_LIMIT = 16 << 10, // the processor's state takes most of it
};

// The kernel's frame for the thread's last fault, if it lies in this alternate stack.
static uint64_t find_ucontext(const struct mono *mono, uint64_t stack, uint64_t size)
{
    if (!stack || stack % PAGE || size % PAGE || size - 1 >= SIGNAL_STACK_LIMIT)
        return 0;
    for (uint64_t depth = 0; depth < min_u64(size, SIGNAL_FRAME_LIMIT); depth += 8) {
        uint64_t ucontext = stack + size - depth;
        if (mono_word(mono, ucontext + SAVED_STACK) == stack &&
            mono_word(mono, ucontext + SAVED_STACK + 16) == size)
            return ucontext;
    }
    return 0;
}

// A thread-local variable points at the JIT's data, which has the stack's address and size.
static uint64_t last_ucontext(const struct mono *mono, const struct thread_state *thread)
{
    uint64_t found = 0;
    for (uint64_t at = thread->thread_pointer - THREAD_DATA_REACH;
         thread->thread_pointer && !found && at < thread->thread_pointer + THREAD_DATA_REACH;
         at += 8) {
        uint64_t data = mono_word(mono, at), words[JIT_DATA_WORDS];
        if (data && memory_read(&mono->space->memory, data, words, sizeof words))
            for (size_t i = 1; i < JIT_DATA_WORDS && !found; i++)
                found = find_ucontext(mono, words[i - 1], (uint32_t)words[i]);
    }
    return found;
}

// Only the crashed thread's is worth the search. 0 unless the handler went on to this very frame.
static uint64_t ucontext_behind(struct mono *mono, const struct thread_state *thread,
                                const struct frame *frame)
{
    const struct snapshot *snapshot = mono->space->snapshot;
    if (thread != snapshot->threads.items || !snapshot->fault.signal)
        return 0;
    if (!mono->sought_ucontext)
        mono->ucontext = last_ucontext(mono, thread);
    mono->sought_ucontext = true;
    return mono_word(mono, mono->ucontext + SAVED_SP) == frame->cfa - 8 ? mono->ucontext : 0;
}

static bool is_context_of(const struct mono *mono, uint64_t context, const struct frame *frame,
                          const struct frame *caller)
{
    return mono_word(mono, context + CONTEXT_PC * 8) == caller->pc &&
           mono_word(mono, context + X86_SP * 8) - frame->cfa < FAKED_FRAME_LIMIT;
}

// Mono 6.8 puts it above the call. Later versions keep it elsewhere, with a register pointing
// there.
static uint64_t find_context(const struct mono *mono, uint64_t ucontext, const struct frame *frame,
                             const struct frame *caller)
{
    uint64_t context =
        ucontext ? mono_word(mono, ucontext + SAVED_DI) : frame->cfa + CONTEXT_ABOVE_CALL;
    for (unsigned i = 0; !is_context_of(mono, context, frame, caller); i++) {
        if (i == arch_x86_64.register_count)
            return 0;
        context = arch_x86_64.callee_saved >> i & 1 ? frame->registers.value[i] : 0;
    }
    return context;
}

static const struct fault *fault_in(const struct mono *mono, uint64_t ucontext)
{
    static const struct fault without_details = {.signal = SIGSEGV};
    struct bytes siginfo = mono_bytes(mono, ucontext + SAVED_SIGINFO, ucontext ? SIGINFO_HEAD : 0);
    struct fault fault = fault_from_siginfo(&arch_x86_64, siginfo);
    if (fault.signal != SIGSEGV && fault.signal != SIGBUS)
        return &without_details;
    return must(arena_copy(mono->arena, &fault, sizeof fault));
}

void redirect_undo(struct mono *mono, const struct thread_state *thread, const struct frame *frame,
                   struct frame *caller)
{
    // A trampoline has a context that looks the same, but it is no part of the runtime's file.
    if (mono->word != 8 || !caller->is_return_address || frame->pc < mono->module->start ||
        frame->pc >= mono->module->end)
        return;
    uint64_t ucontext = ucontext_behind(mono, thread, frame), context;
    if (!(context = find_context(mono, ucontext, frame, caller)))
        return;
    // So has a function that saves its own context, or is given its caller's by a trampoline.
    if (!ucontext && mono_word(mono, context + X86_SP * 8) == frame->cfa &&
        call_before(mono->space, caller->pc, &(struct call){0}) != CALL_ABSENT)
        return;
    *caller =
        (struct frame){.pc = caller->pc, .trust = TRUST_CONTEXT, .fault = fault_in(mono, ucontext)};
    for (unsigned i = 0; i <= CONTEXT_PC; i++)
        registers_set(&caller->registers, arch_x86_dwarf_number(&arch_x86_64, i),
                      mono_word(mono, context + i * 8));
}
