#include <sys/mman.h>
int *volatile target;

void store(int n)
{
    *target = n; //@ store n=42
}

int main(void)
{
    char *base =
        mmap(0, 60000L * 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    madvise(base, 60000L * 4096, MADV_DONTDUMP);
    for (long i = 0; i < 60000; i += 2)
        mprotect(base + i * 4096, 4096, PROT_READ);
    store(42); //@ main
    return 0;
}
