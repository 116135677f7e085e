// Preloaded into inquest: cuts the file named in SHRINK to one page just after it is mapped.
// With SHRINK_AFTER_FAULT it first lets a child run, as far as a SIGSEGV.
#include <stdbool.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static bool has_seen_fault;

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
pid_t waitpid(pid_t pid, int *status, int options)
{
    pid_t found = (pid_t)syscall(SYS_wait4, pid, status, options, NULL);
    has_seen_fault |= found > 0 && status && WIFSTOPPED(*status) && WSTOPSIG(*status) == SIGSEGV;
    return found;
}

void *mmap(void *address, size_t size, int access, int flags, int fd, off_t offset)
{
    void *start = (void *)syscall(SYS_mmap, address, size, access, flags, fd, offset);
    const char *path = getenv("SHRINK");
    struct stat mapped, named;
    bool is_time = has_seen_fault || !getenv("SHRINK_AFTER_FAULT");
    if (is_time && fd >= 0 && fstat(fd, &mapped) == 0 && stat(path, &named) == 0 &&
        mapped.st_ino == named.st_ino && mapped.st_dev == named.st_dev)
        truncate(path, getpagesize());
    return start;
}
