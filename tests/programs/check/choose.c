/* Ways of choosing wide code by hand, picked by -D. With UNGUARDED, one call skips the choice. */
#include <cpuid.h>
#include <stdio.h>

struct context {
    int wide;
};

int data[256];

#define BODY                                                                                       \
    {                                                                                              \
        int total = 0;                                                                             \
        for (int i = 0; i < count; i++)                                                            \
            total += data[i] * data[i];                                                            \
        return total;                                                                              \
    }

__attribute__((target("avx2"), noipa)) int wide(int count) BODY;
__attribute__((noipa)) int narrow(int count) BODY;

__attribute__((noipa)) static int has_avx2(void)
{
    unsigned a, b = 0, c, d;
    __get_cpuid_count(7, 0, &a, &b, &c, &d);
    return (b & bit_AVX2) != 0;
}

#if defined GLOBAL
static int flag;
__attribute__((constructor)) static void ask(void)
{
    flag = has_avx2();
}
__attribute__((noipa)) static int sum(int count)
{
    return flag ? wide(count) : narrow(count);
}
#elif defined POINTER
__attribute__((noipa)) static int sum(int count)
{
    int (*volatile chosen)(int) = has_avx2() ? wide : narrow;
    return chosen(count);
}
#elif defined CONTEXT
__attribute__((noipa)) static int sum_in(const struct context *context, int count)
{
    return context->wide ? wide(count) : narrow(count);
}
__attribute__((noipa)) static int sum(int count)
{
    struct context context = {has_avx2()};
    return sum_in(&context, count);
}
#elif defined UNGUARDED
__attribute__((noipa)) static int sum(int count)
{
    printf("%d\n", has_avx2());
    return wide(count) + 1;
}
#else // nothing asks, and nothing calls the wide code
#define sum narrow
#endif

int main(int argc, char **argv)
{
    printf("%d\n", sum(255 + argc));
    return 0;
}
