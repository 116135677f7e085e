// Prints its stack as glibc does, then crashes.
#include <execinfo.h>

int *volatile nowhere;

static inline __attribute__((always_inline)) void print_here(void)
{
    void *addresses[64];
    backtrace_symbols_fd(addresses, backtrace(addresses, 64), 1); // print_here
}

static __attribute__((noinline)) int descend(int depth)
{
    if (depth > 0)
        return descend(depth - 1) + *nowhere; // descend
    print_here();                             // innermost
    return *nowhere;                          // fault
}

__attribute__((noinline)) int exported(int depth)
{
    return descend(depth) + 1; // exported
}

int main(int argc, char **argv)
{
    return exported(argc > 1 ? 40 : 0) + !argv; // main
}
