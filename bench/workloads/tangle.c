/* tangle FRAMES RUN
 * Crashes FRAMES deep. Each function calls itself RUN times and then one chosen at random, so a
 * RUN of 1 gives a stack that does not fold, and a long one a great many small recursions. */
#include <pthread.h>
#include <stdlib.h>

static long frames, run;
static volatile long sink;
static void (*const steps[4])(long);
static int *volatile null;

#define STEP(name, index)                                                                          \
    static __attribute__((noinline)) void name(long depth)                                         \
    {                                                                                              \
        if (depth == frames)                                                                       \
            sink = *null;                                                                          \
        steps[depth % run ? (index) : ((index) + 1 + random() % 3) % 4](depth + 1);                \
        sink++;                                                                                    \
    }

STEP(north, 0)
STEP(east, 1)
STEP(south, 2)
STEP(west, 3)
static void (*const steps[4])(long) = {north, east, south, west};

static void *start(void *unused)
{
    north(1);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_attr_t attributes;
    pthread_t thread;
    frames = argc > 1 ? atol(argv[1]) : 1000;
    run = argc > 2 ? atol(argv[2]) : 1;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, (size_t)frames * 64 + (1 << 20));
    return pthread_create(&thread, &attributes, start, NULL) || pthread_join(thread, NULL);
}
