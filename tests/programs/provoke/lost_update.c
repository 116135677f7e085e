// Two deposits, of which one may be lost. It does not crash, but says so.
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static volatile long balance;

static void *deposit(void *delay)
{
    usleep((long)delay);
    volatile long old = balance; // or GCC 16 makes both lines one instruction
    balance = old + 1;
    return NULL;
}

int main(void)
{
    pthread_t other;
    pthread_create(&other, NULL, deposit, (void *)8000);
    deposit((void *)100);
    pthread_join(other, NULL);
    if (balance != 2)
        printf("FAIL: the balance is %ld\n", balance);
    return balance != 2;
}
