// A correct program that is nearly always inside the allocator: churn THREADS
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { SLOTS = 2048, MAX_THREADS = 16 };

static void *slots[SLOTS]; // shared, so that threads free each other's blocks

static void *work(void *seed)
{
    unsigned state = (unsigned)(uintptr_t)seed;
    for (int i = 0; i < 20000; i++) {
        static const unsigned limits[] = {64, 64, 128, 128, 1024, 1024, 8000, 200000};
        size_t size = 1 + rand_r(&state) % limits[rand_r(&state) % 8];
        void **slot = &slots[rand_r(&state) % SLOTS];
        void *block = __atomic_exchange_n(slot, NULL, __ATOMIC_ACQ_REL);
        int way = rand_r(&state) % 8;
        if (way > 1)
            free(block);
        block = way < 2    ? realloc(block, size)
                : way == 2 ? calloc(1, size)
                : way == 3 ? memalign(64 << i % 5, size)
                           : malloc(size);
        memset(block, rand_r(&state), size < 200 ? size : 200);
        free(__atomic_exchange_n(slot, block, __ATOMIC_ACQ_REL));
        if (i % 5000 == 0)
            malloc_trim(0);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    long count = strtol(argv[1], NULL, 10) % MAX_THREADS;
    pthread_t threads[MAX_THREADS];
    for (uintptr_t seed = 1;; seed++) {
        for (int i = 0; i < count; i++)
            pthread_create(&threads[i], NULL, work, (void *)(seed * MAX_THREADS + i));
        work((void *)seed);
        for (int i = 0; i < count; i++)
            pthread_join(threads[i], NULL);
    }
}
