// A timer's handler aborts a program that does little but wait for the kernel to supply pages.
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>

enum { SIZE = 16 << 20, PAGE = 4096 };

static void give_up(int unused)
{
    abort();
}

int main(void)
{
    volatile char *pages =
        mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, SIZE, MADV_DONTDUMP);
    signal(SIGALRM, give_up);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 1000}}, NULL);
    for (;; madvise((void *)pages, SIZE, MADV_DONTNEED))
        for (int i = 0; i < SIZE; i += PAGE)
            pages[i] = 1;
}
