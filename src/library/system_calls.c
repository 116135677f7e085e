// The link sends the system calls of the library and of its engine here. Under a seccomp filter
// each is made directly, since libcs differ on which call stands behind a function.
#include "library/sandbox.h"

#include "library/host.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <time.h>

// Every argument and result here is passed as a word.
#define WORDS long a, long b, long c, long d, long e, long f

#define CHECKED(name, ...)                                                                         \
    long __real_##name(WORDS);                                                                     \
    long __wrap_##name(WORDS);                                                                     \
    long __wrap_##name(WORDS)                                                                      \
    {                                                                                              \
        return sandbox_has_filters() ? with_errno(sandbox_call(SYSTEM_CALL(__VA_ARGS__)))          \
                                     : __real_##name(a, b, c, d, e, f);                            \
    }

// glibc's headers rename some functions for a build with 64-bit offsets.
#ifdef __USE_FILE_OFFSET64
#define CHECKED_LARGE(name, ...) CHECKED(name##64, __VA_ARGS__)
#else
#define CHECKED_LARGE CHECKED
#endif

#define INT(word) ((int)(word))
#define TIMEOUT(ms)                                                                                \
    (INT(ms) < 0 ? 0                                                                               \
                 : (long)&(struct timespec){.tv_sec = INT(ms) / 1000,                              \
                                            .tv_nsec = INT(ms) % 1000 * 1000000L})

// NOLINTBEGIN(bugprone-reserved-identifier)
CHECKED(close, SYS_close, INT(a))
CHECKED_LARGE(fstat, SYS_newfstatat, INT(a), (long)"", b, AT_EMPTY_PATH)
CHECKED_LARGE(fstatat, SYS_newfstatat, INT(a), b, c, INT(d))
CHECKED_LARGE(fstatfs, SYS_fstatfs, INT(a), b)
CHECKED(geteuid, SYS_geteuid, 0)
CHECKED_LARGE(getrlimit, SYS_prlimit64, 0, INT(a), 0, b)
CHECKED(madvise, SYS_madvise, a, b, INT(c))
CHECKED_LARGE(mmap, SYS_mmap, a, b, INT(c), INT(d), INT(e), f)
CHECKED(mprotect, SYS_mprotect, a, b, INT(c))
CHECKED(mremap, SYS_mremap, a, b, c, INT(d), e)
CHECKED(munmap, SYS_munmap, a, b)
CHECKED_LARGE(open, SYS_openat, AT_FDCWD, a, INT(b), INT(c))
CHECKED_LARGE(openat, SYS_openat, INT(a), b, INT(c), INT(d))
CHECKED(poll, SYS_ppoll, a, b, TIMEOUT(c))
CHECKED_LARGE(pread, SYS_pread64, INT(a), b, c, d)
CHECKED(read, SYS_read, INT(a), b, c)
CHECKED(readlink, SYS_readlinkat, AT_FDCWD, a, b, c)
CHECKED(readlinkat, SYS_readlinkat, INT(a), b, c, d)
CHECKED_LARGE(stat, SYS_newfstatat, AT_FDCWD, a, b)
CHECKED_LARGE(statfs, SYS_statfs, a, b)
CHECKED(uname, SYS_uname, a)
CHECKED(write, SYS_write, INT(a), b, c)

// And they rename these for a fortified one.
#if defined __USE_FORTIFY_LEVEL && __USE_FORTIFY_LEVEL > 0
CHECKED(__openat_2, SYS_openat, INT(a), b, INT(c))
CHECKED(__openat64_2, SYS_openat, INT(a), b, INT(c))
#endif

// The handler needs this one before it knows of any crash.
long __wrap_getpid(void);
long __wrap_getpid(void)
{
    return with_errno(sandbox_call(SYSTEM_CALL(SYS_getpid, 0)));
}

// Past the preload library's own function of that name.
long __wrap_sigaltstack(long stack, long old);
long __wrap_sigaltstack(long stack, long old)
{
    return with_errno(sandbox_call(SYSTEM_CALL(SYS_sigaltstack, stack, old)));
}

long __wrap_syscall(long number, WORDS);
long __wrap_syscall(long number, WORDS)
{
    return with_errno(sandbox_call(SYSTEM_CALL(number, a, b, c, d, e, f)));
}
// NOLINTEND(bugprone-reserved-identifier)
