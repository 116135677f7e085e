// Faults in the mapping of a file whose name is a secret.
#define _GNU_SOURCE
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PIN = 987654321 };

static sigjmp_buf recovered;

static void recover(int number)
{
    siglongjmp(recovered, number);
}

int main(int argc, char **argv)
{
    const char *way = argv[argc - 1];
    int fd = strcmp(way, "memfd") == 0 ? memfd_create("ZqMemory", 0)
                                       : open("ZqPatient.db", O_RDWR | O_CREAT, 0600);
    int is_short = strcmp(way, "short") == 0;
    if (ftruncate(fd, 4096) != 0)
        return 2;
    char *data = mmap(NULL, 1 << 30, PROT_READ | (is_short ? PROT_WRITE : 0), MAP_SHARED, fd, 0);
    if (strcmp(way, "handled") == 0)
        signal(SIGSEGV, recover);
    if (!sigsetjmp(recovered, 1))
        data[is_short ? PIN : 1] = 1;
    return 3;
}
