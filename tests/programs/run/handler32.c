// An i386 program with no libc, whose handler survives one fault and exits at the next.
enum { EXIT_GROUP = 252, MPROTECT = 125, SIGACTION = 67, SIGSEGV = 11, READ_WRITE = 3 };

static char page[4096] __attribute__((aligned(4096)));
static int faults;

static void call(long number, long first, long second, long third)
{
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(first), "c"(second), "d"(third) : "memory");
}

static void on_fault(int signal)
{
    if (faults++)
        call(EXIT_GROUP, 7, 0, 0);
    call(MPROTECT, (long)page, sizeof page, READ_WRITE);
}

static void store(int *where, int value)
{
    *where = value;
}

void _start(void)
{
    long action[4] = {(long)on_fault};
    call(SIGACTION, SIGSEGV, (long)action, 0);
    call(MPROTECT, (long)page, sizeof page, 0);
    store((int *)page, 1);
    store((int *)16, 42);
}
