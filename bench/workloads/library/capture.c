// usage: capture inquest|libunwind|glibc
// Prints the nanoseconds a frame of a warm capture, under 64 calls of eight different functions.
#define UNW_LOCAL_ONLY
#include <execinfo.h>
#include <inquest.h>
#include <libunwind.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { DEPTH = 64, CAPACITY = 256, BATCHES = 25, BATCH = 400 };

static int (*capture)(void **addresses, int capacity);

static int by_inquest(void **addresses, int capacity)
{
    return (int)inquest_capture((uintptr_t *)addresses, (size_t)capacity, 0);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

__attribute__((noinline)) static int measure(void)
{
    void *addresses[CAPACITY];
    int frames = capture(addresses, CAPACITY);
    double best = 1e18;
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = now();
        for (int i = 0; i < BATCH; i++)
            capture(addresses, CAPACITY);
        double each = (now() - start) / BATCH / frames;
        best = each < best ? each : best;
    }
    printf("%.2f %d\n", best, frames);
    return frames;
}

static int level0(int depth);

#define LEVEL(name, next, size)                                                                    \
    __attribute__((noinline)) static int name(int depth)                                           \
    {                                                                                              \
        volatile char locals[size];                                                                \
        locals[0] = (char)depth;                                                                   \
        return (depth ? next(depth - 1) : measure()) + locals[0];                                  \
    }
LEVEL(level7, level0, 8)
LEVEL(level6, level7, 200)
LEVEL(level5, level6, 24)
LEVEL(level4, level5, 96)
LEVEL(level3, level4, 40)
LEVEL(level2, level3, 500)
LEVEL(level1, level2, 16)
LEVEL(level0, level1, 64)

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    // libunwind has a backtrace of its own, so glibc's goes by its other name.
    int __backtrace(void **addresses, int capacity);
    capture = strcmp(argv[1], "inquest") == 0     ? by_inquest
              : strcmp(argv[1], "libunwind") == 0 ? unw_backtrace
                                                  : __backtrace;
    return level0(DEPTH) < DEPTH;
}
