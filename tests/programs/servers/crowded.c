// Crashes with small variables on both sides of large ones, and with a file that it has changed in
// memory and then made read-only.
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

char first[3 << 20] = {1};
int between = 1;
char second[3 << 20] = {1};
char third[3 << 20];
char *word, *patched;
char fourth[3 << 20];

int main(void)
{
    memset(first, 'a', sizeof first);
    memset(second, 'b', sizeof second);
    memset(third, 'c', sizeof third);
    memset(fourth, 'd', sizeof fourth);
    between = 42;
    word = strdup("kept");
    int fd = open("data", O_RDWR | O_CREAT, 0600);
    write(fd, first, 1 << 16);
    patched = memset(mmap(NULL, 1 << 16, PROT_WRITE | PROT_READ, MAP_PRIVATE, fd, 0), 'P', 1 << 16);
    mprotect(patched, 1 << 16, PROT_READ);
    return *(volatile int *)0;
}
