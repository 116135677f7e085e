#include "library/side_stack.h"

#include "library/host.h"
#include "library/signals.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

// From low to high: a guard, the job's stack, and a stack for signals that arrive meanwhile.
enum {
    GUARD = 64 << 10,
    JOB_STACK_TOP = GUARD + (1 << 20),
    SIZE = JOB_STACK_TOP + SIGNAL_STACK_SIZE,
    NEEDED = 768 << 10,
    STACK_ALIGNMENT = 16,
};

struct side_call {
    void (*job)(void *);
    void *data;
    char *stack;
    stack_t signal_stack;
    bool can_swap;
};

static _Atomic(char *) spare;
static THREAD_LOCAL char *current;

__asm__(".pushsection .text; .globl call_on_stack; .hidden call_on_stack;"
        ".type call_on_stack, %function; .balign 16; call_on_stack: .cfi_startproc;"
#if defined(__x86_64__)
        "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16;"
        "mov %rsp, %rbp; .cfi_def_cfa_register rbp;"
        "mov %rdx, %rsp; call *%rsi;"
        "leave; .cfi_def_cfa rsp, 8; ret;"
#else
        "stp x29, x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset 29, -16; .cfi_offset 30, -8;"
        "mov x29, sp; .cfi_def_cfa_register 29;"
        "mov sp, x2; blr x1;"
        "mov sp, x29; ldp x29, x30, [sp], 16; .cfi_def_cfa sp, 0; .cfi_restore 29; .cfi_restore 30;"
        "ret;"
#endif
        ".cfi_endproc; .size call_on_stack, . - call_on_stack; .popsection");

static char *take_stack(void)
{
    char *stack = atomic_exchange(&spare, NULL);
    if (stack)
        return stack;
    stack = mmap(NULL, SIZE, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    return stack == MAP_FAILED ? NULL : stack;
}

// On first use, which spares the install. A new mapping is zeroed.
static void guard_stack(char *stack)
{
    char *is_guarded = stack + JOB_STACK_TOP - 1;
    if (!*is_guarded)
        mprotect(stack, GUARD, PROT_NONE);
    *is_guarded = true;
}

static void return_stack(char *stack)
{
    char *none = NULL;
    if (!atomic_compare_exchange_strong(&spare, &none, stack))
        munmap(stack, SIZE);
}

bool side_stack_reserve(void)
{
    char *stack = take_stack();
    if (stack)
        return_stack(stack);
    return stack != NULL;
}

// Once sp leaves a handler's stack, the kernel would put the next signal on top of its frames.
static void run_call(void *data)
{
    const struct side_call *call = data;
    stack_t own = {.ss_sp = call->stack + JOB_STACK_TOP, .ss_size = SIGNAL_STACK_SIZE};
    bool is_swapped = call->can_swap && sigaltstack(&own, NULL) == 0;
    char *outer = current;
    current = call->stack;
    call->job(call->data);
    current = outer;
    if (is_swapped)
        sigaltstack(&call->signal_stack, NULL);
}

bool side_stack_run(void (*job)(void *), void *data)
{
    uintptr_t height = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)current;
    if (current && height >= GUARD + NEEDED && height < JOB_STACK_TOP) {
        job(data);
        return true;
    }
    struct side_call call = {.job = job, .data = data, .stack = take_stack()};
    if (!call.stack)
        return false;
    int cancel_state;
    signal_mask mask =
        signals_mask(SIG_BLOCK, ~(FAULT_MASK | MASK_OF(TIMER_SIGNAL) | MASK_OF(STOP_SIGNAL)));
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    // Asked here, where a filter's trap does no harm.
    call.can_swap = sigaltstack(NULL, &call.signal_stack) == 0;
    call.signal_stack.ss_flags &= ~SS_ONSTACK;
    guard_stack(call.stack);
    call_on_stack(&call, run_call, call.stack + JOB_STACK_TOP - STACK_ALIGNMENT);
    return_stack(call.stack);
    pthread_setcancelstate(cancel_state, NULL);
    signals_mask(SIG_SETMASK, mask);
    return true;
}
