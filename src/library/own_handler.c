#include "library/own_handler.h"

#include "library/callers.h"
#include "library/host.h"
#include "library/peek.h"

#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

struct handled_fault {
    struct fault_context fault;
    int pid; // the handler may fork
};

static THREAD_LOCAL struct handled_fault handled;

// The kernel clears this field for each delivery, and never reads it.
static ucontext_t **mark_of(const void *context)
{
    return &((ucontext_t *)context)->uc_link;
}

bool own_handler_has_seen(const void *context)
{
    return *mark_of(context) == (void *)&handled;
}

// Returns the handler's mask.
static signal_mask begin(const struct kernel_action *action, struct fault_context fault)
{
    KEEP_ERRNO;
    const ucontext_t *context = fault.context;
    handled = (struct handled_fault){.fault = fault, .pid = getpid()};
    *mark_of(context) = (void *)&handled;
    return signals_from_set(&context->uc_sigmask) | action->mask |
           (action->flags & SA_NODEFER ? 0 : MASK_OF(fault.info->si_signo));
}

signal_mask own_handler_call(const struct kernel_action *action, struct fault_context fault)
{
    struct handled_fault outer = handled;
    int saved = errno;
    signal_mask found = signals_mask(SIG_SETMASK, begin(action, fault));
    errno = saved;
    // The kernel passes all three arguments without SA_SIGINFO too, and some handlers count on it.
    action->handler(fault.info->si_signo, fault.info, fault.context);
    *mark_of(fault.context) = NULL;
    handled = outer;
    return found;
}

// While a moved handler runs, the signal stack is free for other signals and the interrupted one
// has no room to spare. So this is kept in the six registers that a call preserves.
struct frame_move {
    void *signal_stack; // where the kernel's frame began
    siginfo_t *info;
    void (*then)(struct fault_context);
    struct handled_fault outer;
};
_Static_assert(sizeof(struct frame_move) == 6 * sizeof(void *), "enter_moved knows the layout");

__attribute__((visibility("hidden"))) void leave_moved(const struct frame_move *move,
                                                       void *context);
__attribute__((used)) UNSANITIZED void leave_moved(const struct frame_move *move, void *context)
{
    *mark_of(context) = NULL;
    handled = move->outer;
    move->then((struct fault_context){.info = move->info, .context = context});
}

// Calls the handler under the copy of the kernel's frame, then leave_moved on the signal stack, and
// returns from the signal through that copy. Signals are let in only on the interrupted stack,
// which a collector expects to find the thread on.
__attribute__((visibility("hidden"), noreturn)) void enter_moved(const struct frame_move *move,
                                                                 void *context,
                                                                 signal_handler *handler,
                                                                 signal_mask mask, void *restorer);
#define TEXT(number) #number
#define NUMBER(name) TEXT(name)
#define HELD "~(1 << (" NUMBER(SIGSYS) " - 1))"
// clang-format off
__asm__(".pushsection .text; .globl enter_moved; .hidden enter_moved;"
        ".type enter_moved, %function; .balign 16; enter_moved: .cfi_startproc;"
#if defined(__x86_64__)
#define SET_MASK "mov $" NUMBER(SYS_rt_sigprocmask) ", %eax; mov $" NUMBER(SIG_SETMASK) ", %edi;" \
                 "mov %rsp, %rsi; xor %edx, %edx; mov $8, %r10d; syscall;"
        "mov (%rdi), %rbx; mov 8(%rdi), %rbp; mov 16(%rdi), %r12;"
        "mov 24(%rdi), %r13; mov 32(%rdi), %r14; mov 40(%rdi), %r15;"
        "mov %r8, -8(%rsi); lea -16(%rsi), %rsp; .cfi_def_cfa_offset 16;"
        "mov %rdx, %r9; mov %rcx, (%rsp);" SET_MASK
        "mov (%rbp), %edi; mov %rbp, %rsi; lea 16(%rsp), %rdx; xor %eax, %eax; call *%r9;"
        "movq $" HELD ", (%rsp);" SET_MASK
        "mov %rbp, %rax; mov %rsp, %rbp; .cfi_def_cfa_register rbp; mov %rbx, %rsp;"
        "push %r15; push %r14; push %r13; push %r12; push %rax; push %rbx;"
        "mov %rsp, %rdi; lea 16(%rbp), %rsi; call leave_moved;"
        "lea 8(%rbp), %rsp; .cfi_def_cfa rsp, 8; ret;"
#else
#define SET_MASK "mov x8, " NUMBER(SYS_rt_sigprocmask) "; mov x0, " NUMBER(SIG_SETMASK) ";" \
                 "mov x1, sp; mov x2, 0; mov x3, 8; svc 0;"
        "ldp x19, x20, [x0]; ldp x21, x22, [x0, 16]; ldp x23, x24, [x0, 32];"
        "mov x25, x1; mov x26, x2; add x29, x1, 416;" // the interrupted x29 and x30
        "sub sp, x20, 16; stp x3, x4, [sp]; .cfi_def_cfa_offset 16; .cfi_offset 30, -8;" SET_MASK
        "ldr w0, [x20]; mov x1, x20; mov x2, x25; blr x26;"
        "mov x0, " HELD "; str x0, [sp];" SET_MASK
        ".cfi_def_cfa 20, 0; sub sp, x19, 48;"
        "stp x19, x20, [sp]; stp x21, x22, [sp, 16]; stp x23, x24, [sp, 32];"
        "mov x0, sp; mov x1, x25; bl leave_moved;"
        "ldr x30, [x20, -8]; mov sp, x20; .cfi_restore 30; ret;"
#endif
        ".cfi_endproc; .size enter_moved, . - enter_moved; .popsection");
// clang-format on

// The kernel's frame is a head, then a tail. Each goes where the kernel would have put it.
struct kernel_frame {
    char *head, *tail, *head_copy, *tail_copy;
    size_t head_size, tail_size;
};

enum { CALL_SIZE = 16 }; // what enter_moved puts under the head

#if defined(__x86_64__)
// The tail is the vector registers. The kernel's padding under them makes up for CALL_SIZE.
UNSANITIZED static bool plan_copy(struct fault_context fault, struct kernel_frame *out)
{
    enum { ALIGNMENT = 64, MAGIC_AT = 464, MAGIC = 0x46505853 };
    char *head = fault.context, *tail = (char *)((ucontext_t *)head)->uc_mcontext.fpregs;
    const uint32_t *magic_and_size = (const void *)(tail + MAGIC_AT);
    uint64_t shadow_stack = 0; // which would not let us drop our frames
    __asm__ volatile("rdsspq %0" : "+r"(shadow_stack));
    if (shadow_stack || !tail || magic_and_size[0] != MAGIC) // valgrind has a frame of its own
        return false;
    *out = (struct kernel_frame){.head = head,
                                 .tail = tail,
                                 .head_size = (size_t)((char *)(fault.info + 1) - head),
                                 .tail_size = magic_and_size[1]};
    out->tail_copy =
        (char *)align_down(context_sp(head) - STACK_RED_ZONE - out->tail_size, ALIGNMENT);
    out->head_copy = out->tail_copy - out->head_size;
    return true;
}

UNSANITIZED static void relocate(ucontext_t *copy, const struct kernel_frame *frame)
{
    copy->uc_mcontext.fpregs = (void *)frame->tail_copy;
}
#else
static bool plan_copy(struct fault_context fault, struct kernel_frame *out)
{
    const stack_t *stack = &((const ucontext_t *)fault.context)->uc_stack;
    char *head = (char *)fault.info;
    char *end = (char *)align_down((uintptr_t)stack->ss_sp + stack->ss_size, 16);
    *out = (struct kernel_frame){.head = head, .tail = end, .head_size = (size_t)(end - head)};
    out->tail_copy = (char *)align_down(context_sp(fault.context), 16);
    out->head_copy = out->tail_copy - out->head_size;
    return true;
}

// One kind of record points to those that did not fit.
UNSANITIZED static void relocate(ucontext_t *copy, const struct kernel_frame *frame)
{
    enum { EXTRA_RECORD = 0x45585401 };
    struct record {
        uint32_t magic, size;
        char *extra;
    } *record = (void *)copy->uc_mcontext.__reserved;
    for (; record->size; record = (void *)((char *)record + record->size))
        if (record->magic == EXTRA_RECORD)
            record->extra += frame->head_copy - frame->head;
}
#endif

static bool is_readable(uint64_t start, uint64_t end)
{
    KEEP_ERRNO;
    for (uint64_t at = align_down(start, PAGE); at < end; at += PAGE)
        if (!peek_is_readable(at))
            return false;
    return start < end;
}

// A handler that hands its signal on to ours would have called the program's where it stands.
static bool is_misplaced(const struct kernel_action *action, struct fault_context fault,
                         const void *caller_sp)
{
    const stack_t *stack = &((const ucontext_t *)fault.context)->uc_stack;
    uint64_t bottom = (uintptr_t)stack->ss_sp;
    return !(action->flags & SA_ONSTACK) &&
           (uintptr_t)caller_sp == min_u64((uintptr_t)fault.info, (uintptr_t)fault.context) &&
           (uintptr_t)caller_sp - bottom < stack->ss_size &&
           context_sp(fault.context) - bottom >= stack->ss_size;
}

UNSANITIZED bool own_handler_move(const struct kernel_action *action, struct fault_context fault,
                                  struct caller caller, void (*then)(struct fault_context))
{
    struct kernel_frame frame;
    if (!is_misplaced(action, fault, caller.sp) || !plan_copy(fault, &frame))
        return true;
    // Where even our own stack seems unreadable, a filter denies the call that sets the mask.
    if (!is_readable((uintptr_t)frame.head_copy - CALL_SIZE,
                     (uintptr_t)frame.tail_copy + frame.tail_size))
        return !is_readable((uintptr_t)frame.head, (uintptr_t)frame.head + 1);
    memcpy(frame.head_copy, frame.head, frame.head_size);
    memcpy(frame.tail_copy, frame.tail, frame.tail_size);
    fault.info = (void *)(frame.head_copy + ((char *)fault.info - frame.head));
    fault.context = frame.head_copy + ((char *)fault.context - frame.head);
    relocate(fault.context, &frame);
    struct frame_move move = {
        .signal_stack = frame.head, .info = fault.info, .then = then, .outer = handled};
    enter_moved(&move, fault.context, action->handler, begin(action, fault), caller.pc);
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
