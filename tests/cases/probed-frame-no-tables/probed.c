#include <alloca.h>

int *volatile target;
volatile int calls;

__attribute__((noipa)) void store(int n)
{
    *target = n;
}

__attribute__((noipa)) void roomy(int n)
{
    volatile char untouched[70000];
    untouched[n] = 1;
    store(n);
    calls++;
}

void (*volatile next)(int) = roomy;

__attribute__((noipa)) void keeps_frame_pointer(int n)
{
    *(volatile char *)alloca(n) = 1;
    next(n);
    calls++;
}

int main(void)
{
    keeps_frame_pointer(42);
    return calls;
}
