#include "library/own_handler.h"

#include "library/callers.h"
#include "library/host.h"
#include "library/peek.h"
#include "library/side_stack.h"

#include <ucontext.h>
#include <unistd.h>

enum { RED_ZONE = 128, FRAME_ALIGNMENT = 64, OWN_FRAMES = 1024, NEAR_STACK = 1 << 20 };

struct handled_fault {
    struct fault_context fault;
    int pid; // the handler may fork
};

static THREAD_LOCAL struct handled_fault handled;

struct delivery {
    struct kernel_action action;
    struct fault_context fault;
    char *start, *copy; // of the signal stack's frames
    size_t size;
    signal_mask found;
};

// The kernel clears this field for each delivery, and never reads it.
static ucontext_t **mark_of(const void *context)
{
    return &((ucontext_t *)context)->uc_link;
}

bool own_handler_has_seen(const void *context)
{
    return *mark_of(context) == (void *)&handled;
}

static signal_mask call(const struct kernel_action *action, struct fault_context fault)
{
    const ucontext_t *context = fault.context;
    struct handled_fault outer = handled;
    int saved = errno;
    signal_mask mask = signals_from_set(&context->uc_sigmask) | action->mask |
                       (action->flags & SA_NODEFER ? 0 : MASK_OF(fault.info->si_signo));
    handled = (struct handled_fault){.fault = fault, .pid = getpid()};
    *mark_of(fault.context) = (void *)&handled;
    signal_mask found = signals_mask(SIG_SETMASK, mask);
    errno = saved;
    // The kernel passes all three arguments without SA_SIGINFO too, and some handlers count on it.
    action->handler(fault.info->si_signo, fault.info, fault.context);
    *mark_of(fault.context) = NULL;
    handled = outer;
    return found;
}

// To an unwinder, its caller's sp is `frame`, and its return address the word below that.
__attribute__((visibility("hidden"))) void call_under_frame(void *data, void (*job)(void *),
                                                            void *frame);
__asm__(".pushsection .text; .globl call_under_frame; .hidden call_under_frame;"
        ".type call_under_frame, %function; .balign 16; call_under_frame: .cfi_startproc;"
#if defined(__x86_64__)
        "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16;"
        "lea -16(%rdx), %rbp; .cfi_def_cfa_register rbp;"
        "call *%rsi;"
        "pop %rbp; .cfi_def_cfa rsp, 8; ret;"
#else
        "stp x29, x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset 29, -16; .cfi_offset 30, -8;"
        "sub x29, x2, 16; .cfi_def_cfa_register 29;"
        "blr x1;"
        "ldp x29, x30, [sp], 16; .cfi_def_cfa sp, 0; .cfi_restore 29; .cfi_restore 30;"
        "ret;"
#endif
        ".cfi_endproc; .size call_under_frame, . - call_under_frame; .popsection");

static void deliver(void *data)
{
    struct delivery *delivery = data;
    delivery->found = call(&delivery->action, delivery->fault);
}

// A backtrace from the handler must lead through the copy of the kernel's frame.
UNSANITIZED static void deliver_moved(struct delivery *delivery, ptrdiff_t distance)
{
    struct fault_context *fault = &delivery->fault;
    fault->info = (void *)((char *)fault->info + distance);
    fault->context = (char *)fault->context + distance;
#if defined(__x86_64__)
    mcontext_t *machine = &((ucontext_t *)fault->context)->uc_mcontext;
    void *vectors = machine->fpregs;
    machine->fpregs = vectors ? (void *)((char *)vectors + distance) : NULL;
    call_under_frame(delivery, deliver, fault->context);
    machine->fpregs = vectors;
#else
    void **below = (void **)fault->info - 1, *kept = *below;
    *below = fault->return_address;
    call_under_frame(delivery, deliver, fault->info);
    *below = kept;
#endif
}

// Meanwhile the kernel takes the signal stack to be free, so its frames are put back afterwards.
UNSANITIZED static void call_on_copy(void *data)
{
    struct delivery delivery = *(const struct delivery *)data;
    memcpy(delivery.copy, delivery.start, delivery.size);
    deliver_moved(&delivery, delivery.copy - delivery.start);
    KEEP_ERRNO;
    signals_mask(SIG_SETMASK, ALL_BUT_SIGSYS);
    memcpy(delivery.start, delivery.copy, delivery.size);
    ((struct delivery *)data)->found = delivery.found;
}

static bool has_room(const struct delivery *delivery, uint64_t sp)
{
    KEEP_ERRNO;
    uint64_t address = (uintptr_t)delivery->fault.info->si_addr;
    bool is_near = address - sp + NEAR_STACK < 2 * NEAR_STACK;
    for (uint64_t at = (uintptr_t)delivery->copy - OWN_FRAMES; is_near && at < sp; at += PAGE)
        if (!peek_is_readable(at))
            return false;
    return true;
}

bool own_handler_run(const struct kernel_action *action, struct fault_context fault,
                     signal_mask *found)
{
    const stack_t *stack = &((const ucontext_t *)fault.context)->uc_stack;
    uint64_t bottom = (uintptr_t)stack->ss_sp, sp = context_sp(fault.context);
    uint64_t here = (uintptr_t)__builtin_frame_address(0);
    if (action->flags & SA_ONSTACK || here - bottom >= stack->ss_size ||
        sp - bottom < stack->ss_size || (uintptr_t)fault.info - bottom >= stack->ss_size) {
        *found = call(action, fault);
        return true;
    }
    // It did not ask for the signal stack, so it runs on the one that was interrupted.
    uint64_t start =
        align_down(max_u64(here - OWN_FRAMES, bottom + FRAME_ALIGNMENT), FRAME_ALIGNMENT);
    struct delivery delivery = {.action = *action,
                                .fault = fault,
                                .start = (char *)start,
                                .size = bottom + stack->ss_size - start};
    delivery.copy = (char *)align_down(sp - RED_ZONE - delivery.size, FRAME_ALIGNMENT);
    if (!has_room(&delivery, sp))
        return false;
    call_on_stack(&delivery, call_on_copy, delivery.copy);
    *found = delivery.found;
    return true;
}

bool own_handler_fault(const void *context, struct fault_context *out)
{
    struct handled_fault last = handled;
    if (!last.fault.info || last.pid != getpid())
        return false;
    if (!peek_is_readable((uintptr_t)last.fault.info) ||
        !peek_is_readable((uintptr_t)last.fault.context) ||
        !own_handler_has_seen(last.fault.context) ||
        !callers_include_interrupted(context, context_pc(last.fault.context)))
        return false;
    *out = last.fault;
    return true;
}
