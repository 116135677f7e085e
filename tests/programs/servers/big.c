// A process with a large heap and much data, of which its crash touches little.
// usage: big MEGABYTES [crash | double-free | wait]
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { BLOCK = 64 << 10 };

struct customer {
    char name[16];
};

struct order {
    int id;
    struct customer *customer;
    struct order *missing;
};

char **blocks;
char *far_away; // its middle is far from what any pointer points to
char table[6 << 20] = {1};
int served = 1;
static volatile int is_idle;
__thread int per_thread;

static void *idle(void *name)
{
    pthread_setname_np(pthread_self(), name);
    is_idle = 1;
    for (;;)
        pause();
}

static void *lonely(size_t size)
{
    char *block = malloc(3 * BLOCK / 2);
    memset(block, 'x', 3 * BLOCK / 2);
    return memset(block + BLOCK, 0, size);
}

__attribute__((noinline)) static int bill(struct order *order, const char *note, char *secret,
                                          double rate)
{
    return order->missing->id;
}

int main(int argc, char **argv)
{
    const char *how = argc > 2 ? argv[2] : "crash";
    size_t count = strtoul(argv[1], NULL, 10) * ((1 << 20) / BLOCK);
    blocks = calloc(count + 1, sizeof *blocks);
    for (size_t i = 0; i < count; i++)
        blocks[i] = memset(malloc(BLOCK), 'b', BLOCK);
    far_away = memset(malloc(1 << 20), 'f', 1 << 20);
    memset(table, 't', sizeof table);
    served = 42;
    per_thread = 7;
    pthread_create(&(pthread_t){0}, NULL, idle, "idler");
    while (!is_idle)
        usleep(1000);

    char *secret = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(secret, 4096, MADV_DONTDUMP);
    memset(secret, 'S', 64);
    struct order *order = lonely(sizeof *order);
    order->id = 2;
    order->customer = lonely(sizeof *order->customer);
    strcpy(order->customer->name, "Ann");
    if (strcmp(how, "wait") == 0) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    if (strcmp(how, "double-free") == 0) {
        void *volatile twice = malloc(24);
        free(twice);
        free(twice);
    }
    return bill(order, strcpy(lonely(16), "rush"), secret, 1.5);
}
