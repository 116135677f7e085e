#include <signal.h>
#include <stdlib.h>

#ifdef __aarch64__ // where a division by zero is no fault
#define SECOND_SIGNAL SIGILL
#define FAULT_AGAIN(number) __asm__ volatile("udf #0")
#else
#define SECOND_SIGNAL SIGFPE
#define FAULT_AGAIN(number) (calls = (number) / zero)
#endif

volatile int calls, zero;
int *volatile target;

static void on_second(int number)
{
    calls = number;
    abort(); //@ on_second
}

static void on_segv(int number)
{
    FAULT_AGAIN(number); //@ on_segv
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
    signal(SECOND_SIGNAL, on_second);
    store(42); //@ main
    return calls;
}
