// Preloaded into inquest: cuts the file named in SHRINK to one page just after it is mapped.
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

void *mmap(void *address, size_t size, int access, int flags, int fd, off_t offset)
{
    void *start = (void *)syscall(SYS_mmap, address, size, access, flags, fd, offset);
    const char *path = getenv("SHRINK");
    struct stat mapped, named;
    if (fd >= 0 && fstat(fd, &mapped) == 0 && stat(path, &named) == 0 &&
        mapped.st_ino == named.st_ino && mapped.st_dev == named.st_dev)
        truncate(path, getpagesize());
    return start;
}
