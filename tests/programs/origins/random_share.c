// It fails one run in four, by the clock and the kernel's random numbers.
#include <assert.h>
#include <stdio.h>
#include <sys/random.h>
#include <time.h>

struct pool {
    int size, spare;
};

__attribute__((noinline)) void resize(struct pool *pool, unsigned draw)
{
    pool->spare = pool->size - (int)(draw % 4) * 4; // origin
}

__attribute__((noinline)) int lend(const struct pool *pool)
{
    assert(pool->spare >= 0);
    return pool->spare;
}

int main(void)
{
    static struct pool pool = {.size = 10};
    unsigned draw;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (getrandom(&draw, sizeof draw, 0) != sizeof draw)
        return 1;
    resize(&pool, draw ^ (unsigned)now.tv_nsec);
    return printf("%d\n", lend(&pool)) < 0;
}
