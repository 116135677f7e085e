/* Code for TARGET, chosen by a test for TEST (a name) or for a BIT of CPUID's leaf 7. */
#include <cpuid.h>
#include <stdio.h>

// Spelled out, since not every compiler vectorises in an unoptimised file.
typedef int lanes __attribute__((vector_size(64)));
lanes data[256];

#define BODY                                                                                       \
    {                                                                                              \
        lanes total = {0};                                                                         \
        for (int i = 0; i < count; i++)                                                            \
            total += data[i] * data[i];                                                            \
        return total[1];                                                                           \
    }

#ifndef TARGET
#define TARGET "avx512f"
#endif

__attribute__((target(TARGET), noinline)) static int wide(int count) BODY;
__attribute__((noinline)) static int narrow(int count) BODY;

static inline int passes(void)
{
#ifdef TEST
    __builtin_cpu_init();
    return __builtin_cpu_supports(TEST);
#else
#ifndef BIT
#define BIT bit_AVX2
#endif
    unsigned a, b = 0, c, d;
    __get_cpuid_count(7, 0, &a, &b, &c, &d);
    return (b & BIT) != 0;
#endif
}

#ifdef IFUNC
static void *pick(void)
{
    return passes() ? wide : narrow;
}
int sum(int count) __attribute__((ifunc("pick")));
#elif defined TABLE
int (*table[])(int) = {narrow, wide};
__attribute__((noinline)) int sum(int count)
{
    return table[passes() != 0](count);
}
#else
__attribute__((noinline)) int sum(int count)
{
    return passes() ? wide(count) : narrow(count);
}
#endif

#ifdef ALSO_RIGHT
__attribute__((target_clones("avx512f", "default"))) int cloned(int count) BODY;
#else
#define cloned narrow
#endif

int main(int argc, char **argv)
{
    printf("%d %d\n", sum(255 + argc), cloned(argc));
    return 0;
}
