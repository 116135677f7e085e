#include <signal.h>
#include <stdlib.h>

volatile int calls, zero;
int *volatile target;

static void on_fpe(int number)
{
    calls = number;
    abort(); //@ on_fpe
}

static void on_segv(int number)
{
    calls = number / zero; //@ on_segv
}

__attribute__((noipa)) void store(int n)
{
    *target = n; //@ store n=42
}

int main(void)
{
    static char spare[1 << 17];
    sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof spare}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_segv, .sa_flags = SA_ONSTACK}, NULL);
    signal(SIGFPE, on_fpe);
    store(42); //@ main
    return calls;
}
