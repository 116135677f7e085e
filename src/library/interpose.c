#include "library/interpose.h"

#include "library/actions.h"
#include "library/claim.h"
#include "library/exit_gate.h"
#include "library/handler.h"
#include "library/host.h"
#include "library/imports.h"
#include "library/loaded.h"
#include "library/peek.h"
#include "library/sandbox.h"
#include "library/signal_stack.h"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define JUMP_FUNCTIONS(X) X(longjmp) X(_longjmp) X(siglongjmp) X(__longjmp_chk)

#define AS_INDEX(name) AT_##name,
enum function { INTERPOSED_FUNCTIONS(AS_INDEX) JUMP_FUNCTIONS(AS_INDEX) FUNCTION_COUNT };
enum { FIRST_JUMP = AT_longjmp };

#define AS_NAME(name) #name,
static const char names[][16] = {INTERPOSED_FUNCTIONS(AS_NAME) JUMP_FUNCTIONS(AS_NAME)};

static void *_Atomic originals[FUNCTION_COUNT];

typedef long word_function(long, long, long, long, long, long, long);

int interposed_sigaction(int signal, const struct sigaction *action, struct sigaction *old);
sighandler_t interposed_signal(int signal, sighandler_t handler);
sighandler_t interposed___sysv_signal(int signal, sighandler_t handler);
int interposed_sigaltstack(const stack_t *stack, stack_t *old);
int interposed_kill(pid_t pid, int signal);
void interposed__exit(int status);
void interposed__Exit(int status);
word_function interposed_prctl, interposed_syscall;

__attribute__((weak)) bool interpose_is_preloaded(void)
{
    return false;
}

// What the loader would bind. In the program itself that may be a stub, which leads back here.
static void *look_up(enum function function)
{
    struct loaded_object object;
    void *found = originals[function];
    if (found)
        return found;
    if (!interpose_is_preloaded())
        found = dlsym(RTLD_DEFAULT, names[function]);
    if (!found ||
        (loaded_object_at((uintptr_t)found, &object) && loaded_holds(&object, getauxval(AT_PHDR))))
        found = dlsym(RTLD_NEXT, names[function]);
    originals[function] = found;
    return found;
}

// Another library's constructor may call before ours has run.
static void *original(enum function function)
{
    return interpose_is_preloaded() ? look_up(function) : originals[function];
}

// A filter cannot follow the pointers; it only sees whether they are null.
static bool punishes_sigaction(int signal, const void *action, const void *old)
{
    return sandbox_punishes(
        SYSTEM_CALL(SYS_rt_sigaction, signal, (long)action, (long)old, sizeof(signal_mask)));
}

// From 2.41 on, glibc blocks all signals while it sets or reads the action of SIGABRT.
static bool punishes_abort_lock(int signal)
{
    signal_mask all = ~(signal_mask)0, old;
    return signal == SIGABRT && sandbox_punishes(SYSTEM_CALL(SYS_rt_sigprocmask, SIG_BLOCK,
                                                             (long)&all, (long)&old, sizeof all));
}

int libc_sigaction(int signal, const struct kernel_action *action, struct kernel_action *old)
{
    __typeof__(sigaction) *next = original(AT_sigaction);
    struct sigaction given, found;
    if (exit_gate_is_closed())
        return signal_swap_action(signal, action, old) ? 0 : -1;
    if (punishes_sigaction(signal, action, old) || punishes_abort_lock(signal))
        return (int)with_errno(-ENOSYS);
    if (action)
        action_to_libc(*action, &given);
    if ((next ? next : sigaction)(signal, action ? &given : NULL, old ? &found : NULL) != 0)
        return -1;
    if (old)
        *old = action_from_libc(&found);
    return 0;
}

int interposed_sigaction(int signal, const struct sigaction *action, struct sigaction *old)
{
    __typeof__(sigaction) *next = original(AT_sigaction);
    if (!actions_are_kept(signal) || punishes_sigaction(signal, action, old))
        return next(signal, action, old);
    struct kernel_action given = action ? action_from_libc(action) : (struct kernel_action){0},
                         found;
    handler_before_change();
    if (actions_change(signal, action ? &given : NULL, &found) != 0)
        return -1;
    if (old)
        action_to_libc(found, old);
    return 0;
}

static sighandler_t set_handler(enum function function, int number, sighandler_t handler,
                                unsigned long flags)
{
    __typeof__(signal) *next = original(function);
    struct kernel_action action = {.handler = (void *)handler, .flags = flags}, old;
    if (!actions_are_kept(number) || handler == SIG_ERR ||
        punishes_sigaction(number, &action, &old))
        return next(number, handler);
    action.mask = flags & SA_NODEFER ? 0 : MASK_OF(number);
    handler_before_change();
    return actions_change(number, &action, &old) == 0 ? (sighandler_t)(void *)old.handler : SIG_ERR;
}

sighandler_t interposed_signal(int signal, sighandler_t handler)
{
    return set_handler(AT_signal, signal, handler, SA_RESTART);
}

// This is glibc's signal() for a program that is built as strict ISO C.
sighandler_t interposed___sysv_signal(int signal, sighandler_t handler)
{
    return set_handler(AT___sysv_signal, signal, handler, SA_RESETHAND | SA_NODEFER);
}

int interposed_sigaltstack(const stack_t *stack, stack_t *old)
{
    __typeof__(sigaltstack) *next = original(AT_sigaltstack);
    if (next(stack, old) != 0)
        return -1;
    if (old)
        signal_stack_show(old);
    if (stack && actions_are_kept(SIGSEGV))
        signal_stack_after_change();
    return 0;
}

int interposed_kill(pid_t pid, int signal)
{
    __typeof__(kill) *next = original(AT_kill);
    if (signal == SIGKILL || signal_is_fault(signal))
        handler_before_kill(pid, signal);
    return next(pid, signal);
}

static void leave(enum function function, int status)
{
    void (*next)(int) = original(function);
    handler_before_exit();
    next(status);
}

void interposed__exit(int status)
{
    leave(AT__exit, status);
}

void interposed__Exit(int status)
{
    leave(AT__Exit, status);
}

// `filter` is NULL for the strict mode.
__attribute__((noinline)) static long install_filter(const struct system_call *call,
                                                     const struct bpf_program *filter)
{
    enum { NEW_LISTENER = 8 };
    int saved = errno;
    if (!filter || (peek_is_readable((uintptr_t)filter) && filter->length &&
                    peek_is_readable((uintptr_t)filter->instructions) &&
                    peek_is_readable((uintptr_t)(filter->instructions + filter->length - 1))))
        actions_before_filter(filter);
    sandbox_has_unknown_filter(); // while that can still be told
    errno = saved;
    long result = unchecked_call(call);
    bool has_listener = call->number == SYS_seccomp && call->arguments[1] & NEW_LISTENER;
    if (result == 0 || (result > 0 && has_listener))
        sandbox_add_filter(filter);
    return with_errno(result);
}

long interposed_prctl(long option, long a, long b, long c, long d, long e, long f)
{
    enum { STRICT = 1, FILTER = 2 };
    word_function *next = original(AT_prctl);
    if ((int)option == PR_SET_SECCOMP && ((int)a == STRICT || ((int)a == FILTER && b)))
        return install_filter(SYSTEM_CALL(SYS_prctl, option, a, b, c, d),
                              (int)a == FILTER ? (const void *)b : NULL);
    return next(option, a, b, c, d, e, f);
}

__attribute__((noinline)) static long call_directly(long number, long a, long b, long c, long d,
                                                    long e, long f)
{
    const struct system_call call = {.number = number, .arguments = {a, b, c, d, e, f}};
    if (number == SYS_seccomp &&
        ((int)a == SECCOMP_SET_STRICT || ((int)a == SECCOMP_SET_FILTER && c)))
        return install_filter(&call, (int)a == SECCOMP_SET_FILTER ? (const void *)c : NULL);
    if (number == SYS_prctl && (int)a == PR_SET_SECCOMP && c)
        return install_filter(&call, (const void *)c);
    if (number == SYS_exit_group)
        handler_before_exit();
    return with_errno(unchecked_call(&call));
}

// An allocator may call this as it starts, when dlsym must not be called.
long interposed_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    word_function *next = originals[AT_syscall];
    if (!next || number == SYS_seccomp || number == SYS_prctl || number == SYS_exit_group)
        next = call_directly;
    return next(number, a, b, c, d, e, f);
}

#define AS_JUMP(name)                                                                              \
    static void interposed_##name(void *target, int value)                                         \
    {                                                                                              \
        void (*next)(void *, int) = originals[AT_##name];                                          \
        claim_end();                                                                               \
        next(target, value);                                                                       \
    }
JUMP_FUNCTIONS(AS_JUMP)

static void *choose_among(const char *name, size_t first, size_t end)
{
#define AS_ADDRESS(name) (void *)interposed_##name,
    static void *const stand_ins[] = {INTERPOSED_FUNCTIONS(AS_ADDRESS) JUMP_FUNCTIONS(AS_ADDRESS)};
    for (size_t i = first; i < end; i++)
        if (name[0] == names[i][0] && name[1] == names[i][1] && strcmp(name, names[i]) == 0)
            return look_up(i) ? stand_ins[i] : NULL;
    return NULL;
}

static void *choose_in_libseccomp(const char *name)
{
    return choose_among(name, AT_prctl, AT_syscall + 1);
}

static void *choose(const char *name)
{
    if (name[0] == 's' && strcmp(name, "seccomp_load") == 0) // libseccomp installs the filter
        imports_redirect((uintptr_t)dlsym(RTLD_DEFAULT, name), choose_in_libseccomp);
    return choose_among(name, 0, FIRST_JUMP);
}

static void *choose_jump(const char *name)
{
    return choose_among(name, FIRST_JUMP, FUNCTION_COUNT);
}

void interpose_on(uint64_t address, bool sees_jumps)
{
    if (sees_jumps)
        imports_redirect(address, choose_jump);
    if (!interpose_is_preloaded()) {
        imports_redirect(address, choose);
        return;
    }
    for (size_t i = 0; i < FIRST_JUMP; i++) // now, since a handler must not enter the loader
        look_up(i);
}

void interpose_off(void)
{
    imports_restore();
}
