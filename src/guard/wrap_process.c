// The calls by which a program changes what the guard may do, or could come upon the guard.
#include "guard/addresses.h"
#include "guard/bindings.h"
#include "guard/filters.h"
#include "guard/init.h"
#include "guard/locking.h"
#include "guard/page_move.h"
#include "guard/slots.h"
#include "guard/stacks.h"
#include "guard/tally.h"
#include "guard/wrap_io.h"

#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

enum { DONTNEED_LOCKED = 24 };

EXPORTED long wrapper_syscall(long number, long a, long b, long c, long d, long e,
                              long f) __asm__("syscall");

// With TSYNC, a positive result names a thread that stood in the way. Else it is a descriptor.
static long install_filter(long number, long a, long b, long c, long d, long e)
{
    __auto_type real = NEXT(syscall);
    bool is_prctl = number == SYS_prctl;
    bool is_strict = is_prctl ? b == SECCOMP_MODE_STRICT : (int)a == SECCOMP_SET_MODE_STRICT;
    filters_before_install();
    long result = real(number, a, b, c, d, e, 0);
    bool has_listener = !is_prctl && b & SECCOMP_FILTER_FLAG_NEW_LISTENER;
    filters_after_install(result == 0 || (result > 0 && has_listener),
                          is_strict ? NULL : (const struct bpf_program *)c);
    return result;
}

WRAPPER(int, prctl, int option, long a, long b, long c, long d)
{
    if (option == PR_SET_SECCOMP)
        return (int)install_filter(SYS_prctl, option, a, b, c, d);
    return NEXT(prctl)(option, a, b, c, d);
}

WRAPPER(int, mlockall, int flags)
{
    return locking_lock_all(flags, NEXT(mlockall));
}

static int mlockall_barely(int flags)
{
    return (int)NEXT(syscall)(SYS_mlockall, flags, 0, 0, 0, 0, 0);
}

// Blocks that would have shared a page have one each, so the limit comes too soon.
WRAPPER(int, mlock, const void *start, size_t size)
{
    int result = NEXT(mlock)(start, size);
    if (result == 0 || errno != ENOMEM || size > heap.page_size || size > slot_reach(start) ||
        slot_reach(start) == SIZE_MAX)
        return result;
    tally_note(EVENT_LEFT_UNLOCKED);
    return 0;
}

WRAPPER(int, mprotect, void *start, size_t size, int protection)
{
    slot_note_change(start, size, CHANGED_MAPPING);
    return NEXT(mprotect)(start, size, protection);
}

static void note_advice(const void *start, size_t size, int advice)
{
    bool wipes = advice == MADV_DONTNEED || advice == DONTNEED_LOCKED || advice == MADV_FREE ||
                 advice == MADV_WIPEONFORK;
    slot_note_change(start, size, wipes ? CHANGED_CONTENTS : CHANGED_MAPPING);
}

WRAPPER(int, madvise, void *start, size_t size, int advice)
{
    note_advice(start, size, advice);
    return NEXT(madvise)(start, size, advice);
}

// A range can be registered with only one userfaultfd.
static void note_request(unsigned request, const struct uffdio_register *argument)
{
    if (request == (unsigned)UFFDIO_API)
        page_move_stop();
    else if (request == (unsigned)UFFDIO_REGISTER && argument)
        slot_note_change((const void *)argument->range.start, argument->range.len, CHANGED_MAPPING);
}

WRAPPER(int, ioctl, int fd, unsigned long request, void *argument)
{
    note_request(request, argument);
    int result = NEXT(ioctl)(fd, request, argument);
    if (result == -1 && errno == EFAULT)
        io_check_refusal(SYS_ioctl, fd, (long)request, (long)argument, 0);
    return result;
}

static bool is_address_limit(int pid, int resource, const struct rlimit *wanted)
{
    if (wanted && resource == RLIMIT_NOFILE)
        page_move_hide();
    return (resource == RLIMIT_AS || resource == RLIMIT_DATA) &&
           (pid == 0 || pid == KERNEL_CALL(SYS_getpid, 0));
}

#define LIMIT_WRAPPERS(get, set, both)                                                             \
    WRAPPER(int, get, int resource, struct rlimit *old)                                            \
    {                                                                                              \
        return is_address_limit(0, resource, NULL) ? addresses_limit(resource, NULL, old)          \
                                                   : NEXT(get)(resource, old);                     \
    }                                                                                              \
    WRAPPER(int, set, int resource, const struct rlimit *wanted)                                   \
    {                                                                                              \
        return is_address_limit(0, resource, wanted) ? addresses_limit(resource, wanted, NULL)     \
                                                     : NEXT(set)(resource, wanted);                \
    }                                                                                              \
    WRAPPER(int, both, int pid, int resource, const struct rlimit *wanted, struct rlimit *old)     \
    {                                                                                              \
        return is_address_limit(pid, resource, wanted) ? addresses_limit(resource, wanted, old)    \
                                                       : NEXT(both)(pid, resource, wanted, old);   \
    }
LIMIT_WRAPPERS(getrlimit, setrlimit, prlimit)
LIMIT_WRAPPERS(getrlimit64, setrlimit64, prlimit64)

// The folder may be /proc/self/fd.
#define LISTING_WRAPPER(type, name, arguments, ...)                                                \
    WRAPPER(type, name, __VA_ARGS__)                                                               \
    {                                                                                              \
        page_move_hide();                                                                          \
        return NEXT(name) arguments;                                                               \
    }
LISTING_WRAPPER(void *, opendir, (path), const char *path)
LISTING_WRAPPER(void *, fdopendir, (fd), int fd)
LISTING_WRAPPER(int, scandir, (path, out, f, g), const char *path, void *out, void *f, void *g)
LISTING_WRAPPER(int, scandir64, (path, out, f, g), const char *path, void *out, void *f, void *g)

#define FCNTL_WRAPPER(name)                                                                        \
    WRAPPER(int, name, int fd, int command, void *argument)                                        \
    {                                                                                              \
        page_move_hide_from(fd);                                                                   \
        return NEXT(name)(fd, command, argument);                                                  \
    }
FCNTL_WRAPPER(fcntl)
FCNTL_WRAPPER(fcntl64)

WRAPPER(int, dlclose, void *library)
{
    int result = NEXT(dlclose)(library);
    stacks_forget_unloaded();
    return result;
}

long wrapper_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if ((number == SYS_seccomp && (unsigned)a <= SECCOMP_SET_MODE_FILTER) ||
        (number == SYS_prctl && (int)a == PR_SET_SECCOMP))
        return install_filter(number, a, b, c, d, e);
    if (number == SYS_mlockall)
        return locking_lock_all((int)a, mlockall_barely);
    if (number == SYS_prlimit64 && is_address_limit((int)a, (int)b, (const struct rlimit *)c))
        return addresses_limit((int)b, (const struct rlimit *)c, (struct rlimit *)d);
    if (number == SYS_mprotect)
        slot_note_change((const void *)a, (size_t)b, CHANGED_MAPPING);
    else if (number == SYS_madvise)
        note_advice((const void *)a, (size_t)b, (int)c);
    else if (number == SYS_ioctl)
        note_request((unsigned)b, (const struct uffdio_register *)c);
    else if (number == SYS_getdents64)
        page_move_hide();
    long result = NEXT(syscall)(number, a, b, c, d, e, f);
    bool came_short = number == SYS_getrandom && result >= 0 && result < b;
    if (came_short || (result == -1 && errno == EFAULT))
        io_check_refusal(number, a, b, c, d);
    return result;
}

// Before glibc 2.25 there is only the bare call.
WRAPPER(ssize_t, getrandom, void *buffer, size_t size, unsigned flags)
{
    if (size > slot_reach(buffer) || !NEXT(getrandom))
        return wrapper_syscall(SYS_getrandom, (long)buffer, (long)size, flags, 0, 0, 0);
    return NEXT(getrandom)(buffer, size, flags);
}
