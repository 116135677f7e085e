/* host.h: what the library must know about the processor and the thread that it runs on.
 *
 * Signals: safe. */
#pragma once

#include "engine/unwind/snapshot.h"

#include <errno.h>
#include <signal.h>

// The default model may allocate on a thread's first use.
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

// For code that reads other functions' frames.
#define UNSANITIZED __attribute__((no_sanitize("address", "undefined")))

static inline void restore_errno(const int *saved)
{
    errno = *saved;
}

// Puts errno back at the end of the scope.
#define KEEP_ERRNO int kept_errno __attribute__((cleanup(restore_errno), unused)) = errno

// The registers of the function in which this stands, as they are at this very place.
__attribute__((always_inline)) static inline void registers_here(struct registers *out)
{
#if defined(__x86_64__)
    __asm__ volatile("movq %%rbx, 3*8(%0); movq %%rbp, 6*8(%0); movq %%rsp, 7*8(%0);"
                     "movq %%r12, 12*8(%0); movq %%r13, 13*8(%0); movq %%r14, 14*8(%0);"
                     "movq %%r15, 15*8(%0); 1: leaq 1b(%%rip), %%rax; movq %%rax, 16*8(%0)"
                     :
                     : "D"(out->value)
                     : "rax", "memory");
    out->known = 0x1f0c8;
#elif defined(__aarch64__)
    __asm__ volatile("stp x19, x20, [%0, 19*8]; stp x21, x22, [%0, 21*8]; stp x23, x24, [%0, 23*8];"
                     "stp x25, x26, [%0, 25*8]; stp x27, x28, [%0, 27*8]; stp x29, x30, [%0, 29*8];"
                     "mov x16, sp; 1: adr x17, 1b; stp x16, x17, [%0, 31*8]"
                     :
                     : "r"(out->value)
                     : "x16", "x17", "memory");
    out->known = 0x1fff80000;
#endif
}

// The calling thread, as a ucontext_t has it. `vectors` may be NULL.
void thread_from_context(const void *context, struct thread_state *out, struct vectors *vectors);

uint64_t context_pc(const void *context);
uint64_t context_sp(const void *context);

// If a seccomp filter has trapped a call of the library's, makes it fail with ENOSYS and returns
// true. With `is_ours` every call counts as such. It makes no system call itself.
bool refuse_trapped_call(const siginfo_t *info, void *context, bool is_ours);

// A system call's result as libc gives it.
static inline long with_errno(long result)
{
    if (result >= 0 || result < -4095)
        return result;
    errno = (int)-result;
    return -1;
}

// Starts a thread that libc knows nothing of, with this one's thread-local variables.
bool thread_clone(int (*routine)(void *), void *data, void *stack, int flags, int *id);

// libc's getcwd may allocate.
bool current_folder(char *out, size_t size);

int thread_id(void);
uint64_t clock_ms(void);
void nap(void); // for a millisecond

// The kernel's numbers for futex(2). A musl toolchain may have no kernel headers.
enum {
    FUTEX_WAIT_PRIVATE = 128,
    FUTEX_WAKE_PRIVATE = 129,
    FUTEX_WAKE_OP_PRIVATE = 133,
    FUTEX_ADD_ZERO = 1 << 28, // FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)
};
