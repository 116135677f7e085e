#include "library/peek.h"

#include "inquest.h"
#include "library/host.h"
#include "library/sandbox.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { KERNEL_SIGSET_SIZE = 8, LARGEST_STACK_GROWTH = 64 << 20 };

bool peek_is_readable(uint64_t address)
{
    // The kernel reads the new mask before it finds that the request makes no sense.
    return address >= PAGE &&
           syscall(SYS_rt_sigprocmask, -1, align_down(address, 8), NULL, KERNEL_SIGSET_SIZE) != 0 &&
           errno == EINVAL;
}

bool peek_is_writable(uint64_t address)
{
    int nobody = 0; // the kernel adds zero to the word, atomically
    return syscall(SYS_futex, &nobody, FUTEX_WAKE_OP_PRIVATE, 0, NULL, align_down(address, 4),
                   FUTEX_ADD_ZERO) >= 0;
}

static size_t rest_of_page(uint64_t address, size_t size)
{
    return min_u64(size, PAGE - address % PAGE);
}

UNSANITIZED static size_t read_after_probing(uint64_t address, uint8_t *out, size_t size)
{
    size_t done = 0;
    while (done < size && peek_is_readable(address + done))
        for (size_t end = done + rest_of_page(address + done, size - done); done < end; done++)
            out[done] = *(const volatile uint8_t *)(address + done);
    return done;
}

static bool is_wary;

void peek_beware_of_filter(void)
{
    is_wary = sandbox_has_unknown_filter();
}

static size_t read_plainly(struct memory *self, uint64_t address, void *out, size_t size)
{
    struct iovec to = {out, size}, from = {(void *)address, size};
    if (is_wary)
        return read_after_probing(address, out, size);
    long got = syscall(SYS_process_vm_readv, thread_id(), &to, 1, &from, 1, 0);
    if (got >= 0 || errno == EFAULT)
        return got > 0 ? (size_t)got : 0;
    return read_after_probing(address, out, size); // a sandbox or an emulator refuses the call
}

struct memory peek_memory = {read_plainly};

// The file is not kept open: a program may close any descriptor, and a child would read its parent.
static size_t read_through_proc(uint64_t address, void *out, size_t size)
{
    long fd = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/mem", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    long got = syscall(SYS_pread64, fd, out, size, address);
    syscall(SYS_close, fd);
    return got > 0 ? (size_t)got : 0;
}

static size_t read_protected(const struct deep_memory *deep, uint64_t address, void *out,
                             size_t size)
{
    size_t page_size = getauxval(AT_PAGESZ);
    void *page = (void *)align_down(address, page_size);
    if (syscall(SYS_msync, page, 1L, (long)MS_ASYNC) != 0 && errno == ENOMEM)
        return 0; // nothing is mapped there
    size_t got = read_through_proc(address, out, size);
    if (!got && deep->may_unprotect && mprotect(page, page_size, PROT_READ) == 0) {
        got = read_plainly(NULL, address, out, size);
        if (got) // else it was not protection that stood in the way
            mprotect(page, page_size, PROT_NONE);
    }
    return got;
}

static size_t read_deeply(struct memory *self, uint64_t address, void *out, size_t size)
{
    const struct deep_memory *deep = CONTAINER_OF(self, struct deep_memory, memory);
    size_t done = 0;
    for (size_t part = 1; done < size && part; done += part) {
        uint8_t *rest = (uint8_t *)out + done;
        part = read_plainly(NULL, address + done, rest, size - done);
        if (!part)
            part = read_protected(deep, address + done, rest,
                                  rest_of_page(address + done, size - done));
    }
    return done;
}

struct deep_memory peek_deeply(bool may_unprotect)
{
    return (struct deep_memory){{read_deeply}, may_unprotect};
}

size_t inquest_read(const void *address, void *out, size_t size)
{
    KEEP_ERRNO;
    struct deep_memory deep = peek_deeply(false);
    return read_deeply(&deep.memory, (uintptr_t)address, out, size);
}

static THREAD_LOCAL struct stack_bounds known;
static THREAD_LOCAL uint64_t hole; // an unreadable page under the stack; all below it is foreign

// pthread_getattr_np allocates. But the kernel puts AT_RANDOM's bytes at the top of the first
// thread's stack, and libc puts any other thread's own variables at the top of its.
static uint64_t top_of_stack(void)
{
    return thread_id() == getpid() ? getauxval(AT_RANDOM) : (uintptr_t)&known;
}

static void extend_known_stack(uint64_t sp)
{
    KEEP_ERRNO;
    if (!known.high) {
        known.low = top_of_stack();
        __atomic_signal_fence(__ATOMIC_SEQ_CST); // a handler must not see bounds that start at 0
        known.high = known.low;
    }
    if (sp >= known.low || known.low - sp > LARGEST_STACK_GROWTH)
        return;
    for (uint64_t page = align_down(sp, PAGE); page < known.low; page += PAGE) {
        if (!peek_is_readable(page)) {
            hole = page;
            return;
        }
    }
    known.low = align_down(sp, PAGE);
}

struct stack_bounds peek_known_stack(uint64_t sp)
{
    if (!known.high || (sp < known.low && align_down(sp, PAGE) > hole))
        extend_known_stack(sp);
    return known;
}
