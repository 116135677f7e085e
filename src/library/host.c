#include "library/host.h"

#include "library/sandbox.h"

#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

static bool read_vectors(const mcontext_t *machine, struct vectors *out)
{
#if defined(__x86_64__)
    struct bytes saved = {(const uint8_t *)machine->fpregs, sizeof *machine->fpregs};
    return saved.data && vectors_from_fpregset(arch_of_host(), saved, out);
#else
    enum { FPSIMD_HEADER = 16 };
    memcpy(out->value, machine->__reserved + FPSIMD_HEADER, sizeof out->value);
    return true;
#endif
}

void thread_from_context(const void *context, struct thread_state *out, struct vectors *vectors)
{
    const mcontext_t *machine = &((const ucontext_t *)context)->uc_mcontext;
    *out = (struct thread_state){.thread_pointer = (uintptr_t)__builtin_thread_pointer()};
    registers_from_context(
        arch_of_host(), (struct bytes){(const uint8_t *)machine, sizeof *machine}, &out->registers);
    if (vectors && read_vectors(machine, vectors))
        out->vectors = vectors;
}

#if defined(__x86_64__)
#define PC gregs[REG_RIP]
#define SP gregs[REG_RSP]
#define RESULT gregs[REG_RAX]
#else
#define PC pc
#define SP sp
#define RESULT regs[0]
#endif

uint64_t context_pc(const void *context)
{
    return (uint64_t)((const ucontext_t *)context)->uc_mcontext.PC;
}

uint64_t context_sp(const void *context)
{
    return (uint64_t)((const ucontext_t *)context)->uc_mcontext.SP;
}

bool refuse_trapped_call(const siginfo_t *info, void *context, bool is_ours)
{
    mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    if (info->si_signo != SIGSYS || info->si_code != SECCOMP_TRAPPED ||
        !(is_ours || sandbox_is_calling(info->si_syscall)))
        return false;
    machine->RESULT = (__typeof__(machine->RESULT))-ENOSYS;
    return true;
}

bool thread_clone(int (*routine)(void *), void *data, void *stack, int flags, int *id)
{
    flags |= CLONE_VM | CLONE_FS | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM;
    return !sandbox_punishes(SYSTEM_CALL(SYS_clone, flags, (long)stack)) &&
           !sandbox_punishes(SYSTEM_CALL(SYS_exit, 0)) &&
           clone(routine, stack, flags, data, id, NULL, id) > 0;
}

bool current_folder(char *out, size_t size)
{
    return syscall(SYS_getcwd, out, size) > 0 && out[0] == '/';
}

int thread_id(void)
{
    return (int)syscall(SYS_gettid);
}

uint64_t clock_ms(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

void nap(void)
{
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 1000000}, NULL); // libc's can be cancelled
}
