// A program for a debugger to stop inside malloc, with the allocator's lock held.
#include <inquest.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static void *volatile block;

static void *do_nothing(void *unused)
{
    return NULL;
}

__attribute__((noipa)) static void inner(int size)
{
    block = malloc(size);
    free(block);
}

__attribute__((noipa)) static void outer(int answer)
{
    volatile int kept = answer;
    printf("leaves return addresses behind: %d\n", kept);
    inner(10000000);
    puts("went on");
}

int main(void)
{
    pthread_t thread;
    inquest_thread_init();
    pthread_create(&thread, NULL, do_nothing, NULL);
    pthread_join(thread, NULL);
    outer(42);
    return 0;
}
