// Preloaded, it holds up the opening of any file named "slow" until a file named "go" exists.
// It goes by what was opened, which may have been named through /proc.
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    unsigned mode = va_arg(rest, unsigned);
    va_end(rest);
    int fd = (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
    if (fd < 0)
        return fd;
    char link[32], target[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    const char *slash = readlink(link, target, sizeof target - 1) > 0 ? strrchr(target, '/') : NULL;
    while (slash && strcmp(slash, "/slow") == 0 && access("go", F_OK) != 0)
        usleep(20000);
    return fd;
}
