#include "tool/support/parallel.h"

#include <pthread.h>
#include <sched.h>

enum { STACK_SIZE = 8 << 20 };

size_t parallel_cpu_count(void)
{
    cpu_set_t set;
    return sched_getaffinity(0, sizeof set, &set) == 0 ? (size_t)CPU_COUNT(&set) : 1;
}

void parallel_run(size_t threads, void *(*work)(void *context), void *context)
{
    pthread_t others[MAX_PARALLEL_THREADS - 1];
    size_t started = 0;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    while (started + 1 < threads && started + 1 < MAX_PARALLEL_THREADS &&
           pthread_create(&others[started], &attributes, work, context) == 0)
        started++;
    pthread_attr_destroy(&attributes);
    work(context);
    while (started)
        pthread_join(others[--started], NULL);
}
