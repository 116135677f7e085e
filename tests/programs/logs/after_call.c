// Faults at the instruction after a call, so that the address looks like a return address.
#include <signal.h>
#include <stdlib.h>

__attribute__((noipa)) static int *find(void)
{
    return NULL;
}

__attribute__((noipa)) static int use(void)
{
    int *found = find();
    return *found + 1;
}

static void on_fault(int number)
{
    (void)number;
    abort();
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        (void)signal(SIGSEGV, on_fault);
    return use() + 1;
}
