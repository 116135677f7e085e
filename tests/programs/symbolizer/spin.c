// Spends its time in one inlined line, for profilers. With an argument, it overruns a heap block.
#include <stdlib.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void stir(unsigned long i)
{
    sink = sink * 31 + i; // the hot line
}

__attribute__((noinline)) static void spin(void)
{
    for (unsigned long i = 0; i < 50000000; i++)
        stir(i);
}

static inline __attribute__((always_inline)) void poke(volatile char *block, int index)
{
    block[index] = 1; // the overrun
}

int main(int argc, char **argv)
{
    char *block = malloc(4);
    poke(block, argc * 2); // the caller
    free(block);
    spin();
    return 0;
}
