#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct order {
    const char *name;
};

static void *greet(void *argument)
{
    const struct order *order = argument;
    printf("%zu\n", strlen(order->name));
    return NULL;
}

__attribute__((noinline)) static pthread_t start_greeter(void)
{
    struct order order = {"world"};
    pthread_t thread;
    pthread_create(&thread, NULL, greet, &order);
    usleep(12000); // surely it has started by now
    return thread;
}

__attribute__((noinline)) static void checksum(void)
{
    volatile char block[256];
    for (size_t i = 0; i < sizeof block; i++)
        block[i] = 0;
}

int main(void)
{
    pthread_t thread = start_greeter();
    checksum();
    pthread_join(thread, NULL);
}
