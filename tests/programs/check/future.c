/* Runs BYTES, an instruction that the assembler may not know. With ASKS it first tests for AVX2. */
#include <stdio.h>

#ifndef BYTES
#define BYTES "0x90"
#endif

__attribute__((noinline)) static void modern(void)
{
    __asm__ volatile(".byte " BYTES ::: "rax", "xmm0", "cc");
}

int main(void)
{
#ifdef ASKS
    printf("%d\n", __builtin_cpu_supports("avx2"));
#endif
    modern();
    return 0;
}
