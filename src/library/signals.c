#include "library/signals.h"

#include "library/host.h"
#include "library/sandbox.h"

#include <sys/syscall.h>
#include <unistd.h>

const int fault_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};

#if defined(__x86_64__)
// Unwinders know a signal's frame by these very instructions, and gdb by this name too.
enum { RESTORER_FLAG = 0x04000000 };
__attribute__((visibility("hidden"))) void signal_restorer(void);
__asm__(".pushsection .text; .globl signal_restorer; .hidden signal_restorer; nop;"
        ".type __restore_rt, @function; signal_restorer: __restore_rt: movq $15, %rax; syscall;"
        ".size __restore_rt, . - __restore_rt; .popsection");
#endif

signal_mask signals_mask(int how, signal_mask mask)
{
    signal_mask old = 0;
    syscall(SYS_rt_sigprocmask, (long)how, &mask, &old, sizeof mask);
    return old;
}

signal_mask signals_from_set(const sigset_t *set)
{
    signal_mask mask;
    memcpy(&mask, set, sizeof mask);
    return mask;
}

void signals_to_set(signal_mask mask, sigset_t *out)
{
    memcpy(out, &mask, sizeof mask);
}

bool signal_swap_action(int signal, const struct kernel_action *action, struct kernel_action *old)
{
    struct kernel_action given = action ? *action : (struct kernel_action){0};
#if defined(__x86_64__)
    if (action_has_handler(given) && !given.restorer) {
        given.flags |= RESTORER_FLAG;
        given.restorer = signal_restorer;
    }
#endif
    return syscall(SYS_rt_sigaction, (long)signal, action ? &given : NULL, old, sizeof(signal_mask),
                   (long)OWN_ACTION_MARK) == 0;
}

bool signal_take_reserved(int signal, signal_handler *handler, signal_mask blocked,
                          struct kernel_action *old)
{
    struct kernel_action now = {0}, ours = {
                                        .handler = handler,
                                        .flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART,
                                        .mask = blocked,
                                    };
    if (!signal_swap_action(signal, &ours, &now))
        return false;
    if (old && now.handler != handler)
        *old = now;
    return true;
}

void signal_return_reserved(int signal, signal_handler *handler, const struct kernel_action *old)
{
    struct kernel_action now = {0};
    if (signal_swap_action(signal, NULL, &now) && now.handler == handler)
        signal_swap_action(signal, old, NULL);
}

bool signal_is_from_outside(const siginfo_t *info)
{
    return info->si_code <= 0 && info->si_pid != getpid();
}

struct kernel_action action_from_libc(const struct sigaction *action)
{
    return (struct kernel_action){
        .handler = action->sa_sigaction,
        .flags = (unsigned)action->sa_flags,
        .mask = signals_from_set(&action->sa_mask) & ~(MASK_OF(SIGKILL) | MASK_OF(SIGSTOP)),
    };
}

void action_to_libc(struct kernel_action action, struct sigaction *out)
{
    *out = (struct sigaction){.sa_sigaction = action.handler, .sa_flags = (int)action.flags};
    signals_to_set(action.mask, &out->sa_mask);
}

static bool send_to_self(int signal, siginfo_t *info)
{
    long pid = getpid(), thread = thread_id();
    return (info && syscall(SYS_rt_tgsigqueueinfo, pid, thread, (long)signal, info) == 0) ||
           syscall(SYS_tgkill, pid, thread, (long)signal) == 0 ||
           syscall(SYS_tkill, thread, (long)signal) == 0;
}

// Returning runs the instruction again.
static bool will_recur(const siginfo_t *info)
{
    return info->si_code > 0 && MASK_OF(info->si_signo) & (MASK_OF(SIGSEGV) | MASK_OF(SIGBUS) |
                                                           MASK_OF(SIGILL) | MASK_OF(SIGFPE));
}

// A fault whose signal is blocked kills, whatever the action, and needs no system call.
UNSANITIZED static void cause_fault(int signal)
{
    static volatile int *volatile nowhere;
    if (signal == SIGSEGV)
        *nowhere = 0; // NOLINT(clang-analyzer-core.NullDereference)
#if defined(__x86_64__)
    if (signal == SIGILL)
        __asm__ volatile("ud2");
    if (signal == SIGTRAP)
        __asm__ volatile("int3");
    if (signal == SIGFPE)
        __asm__ volatile("divl %0" : : "c"(0) : "rax", "rdx");
    if (signal == SIGBUS) // the stack segment, at an address that is not canonical
        __asm__ volatile("movq (%%rsp,%0), %%rax" : : "c"(UINT64_C(1) << 63) : "rax");
#else
    if (signal == SIGILL)
        __asm__ volatile(".inst 0");
    if (signal == SIGTRAP)
        __asm__ volatile("brk 0");
#endif
}

static void die_here(int signal, bool is_default)
{
    signals_mask(SIG_SETMASK, signals_to_hold(signal) & ~MASK_OF(signal));
    if (is_default)
        send_to_self(signal, NULL);
    signals_mask(SIG_BLOCK, MASK_OF(signal));
    cause_fault(signal);
    long pid = getpid();
    if (pid > 0 && is_default) {
        signals_mask(SIG_UNBLOCK, MASK_OF(signal));
        syscall(SYS_kill, pid, (long)signal);
    }
    __builtin_trap();
}

static bool set_default(int signal)
{
    return signal_swap_action(signal, &(struct kernel_action){0}, NULL);
}

void signal_die_now(int signal)
{
    die_here(signal, set_default(signal));
}

void signal_die(siginfo_t *info, void *context, bool is_reset)
{
    int signal = info->si_signo;
    sigset_t *mask_after = &((ucontext_t *)context)->uc_sigmask;
    signals_mask(SIG_SETMASK, signals_to_hold(signal));
    bool is_default = set_default(signal) || is_reset;
    bool can_return = sandbox_allows(SYSTEM_CALL(SYS_rt_sigreturn, 0));
    // A namespace's first process is spared any signal that it is sent. Its abort() faults next.
    bool is_spared = getpid() == 1 && signal != SIGABRT;
    if (can_return && is_default && !is_spared && send_to_self(signal, info))
        signals_to_set(ALL_SIGNALS & ~MASK_OF(signal), mask_after);
    else if (can_return && will_recur(info))
        signals_to_set(ALL_SIGNALS, mask_after);
    else
        die_here(signal, is_default);
}
