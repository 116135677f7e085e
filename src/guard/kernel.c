#include "guard/kernel.h"

#include "guard/bindings.h"
#include "guard/filters.h"
#include "guard/tally.h"

#include <fcntl.h>
#include <pthread.h>

#pragma weak pthread_getcpuclockid // before glibc 2.34, a program without threads lacks it

static long process;

static long call(long number, const long a[SYSTEM_CALL_ARGUMENTS])
{
    long (*real)(long, ...) = (long (*)(long, ...))next_definition(WRAPPED_syscall);
    return real(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

// libc knows it, and makes the ID of the thread's clock from it.
static long known_thread_id(void)
{
    clockid_t clock;
    return pthread_getcpuclockid && pthread_getcpuclockid(pthread_self(), &clock) == 0 ? ~clock >> 3
                                                                                       : process;
}

long kernel_call_with(long number, const long arguments[SYSTEM_CALL_ARGUMENTS])
{
    if (LIKELY(filters_allow(number, arguments)))
        return call(number, arguments);
    if (number == SYS_gettid)
        return known_thread_id();
    if (number == SYS_getpid)
        return process;
    // peek_is_readable only wants a call that reads its argument and then finds fault with it.
    const long probe[SYSTEM_CALL_ARGUMENTS] = {0, -1, arguments[1] & -16L};
    if (number == SYS_rt_sigprocmask && arguments[0] == -1 && filters_allow(SYS_prlimit64, probe))
        return call(SYS_prlimit64, probe);
    if (number == SYS_mmap || number == SYS_mprotect)
        tally_note(EVENT_MET_FILTER);
    errno = EPERM;
    return -1;
}

void kernel_note_process(void)
{
    process = KERNEL_CALL(SYS_gettid, 0);
}

long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f);
long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    return KERNEL_CALL(number, number == SYS_rt_sigprocmask ? (int)a : a, b, c, d, e, f);
}

int __wrap_getpid(void);
int __wrap_getpid(void)
{
    return (int)KERNEL_CALL(SYS_getpid, 0);
}

bool kernel_read_lines(const char *path, bool (*visit)(const char *line, void *data), void *data)
{
    char text[1024], line[128];
    long fd = KERNEL_CALL(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC), size = -1;
    size_t length = 0;
    bool goes_on = fd >= 0;
    while (goes_on && (size = KERNEL_CALL(SYS_read, fd, (long)text, sizeof text)) > 0) {
        for (long i = 0; goes_on && i < size; i++) {
            if (text[i] == '\n') {
                line[length] = '\0';
                length = 0;
                goes_on = visit(line, data);
            } else if (length < sizeof line - 1) {
                line[length++] = text[i];
            }
        }
    }
    if (fd >= 0)
        KERNEL_CALL(SYS_close, fd);
    return size >= 0;
}
