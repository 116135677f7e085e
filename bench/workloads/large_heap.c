// usage: large_heap MEBIBYTES
// A child fills that much heap with linked records, and crashes. This prints for how many seconds
// it was then held: the kernel releases a robust mutex when a process is free to exit, before it
// takes the memory apart.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

struct record {
    struct record *next, *owner;
    uint64_t fields[508];
};

static struct {
    pthread_mutex_t alive;
    double crashed_at;
} * shared;

struct record *newest;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

__attribute__((noinline)) static uint64_t serve(struct record *record)
{
    return record->owner->fields[0];
}

static int fill_and_crash(size_t size)
{
    uint64_t noise = 1;
    for (size_t filled = 0; filled < size; filled += sizeof *newest) {
        struct record *record = malloc(sizeof *record);
        *record = (struct record){.next = newest};
        for (size_t i = 0; i < 508; i += 4) // a quarter of it does not compress
            record->fields[i] = noise = noise * 6364136223846793005U + 1442695040888963407U;
        newest = record;
    }
    shared->crashed_at = now();
    return (int)serve(newest);
}

int main(int argc, char **argv)
{
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&shared->alive, &kind);
    int locked[2];
    if (argc != 2 || pipe(locked) != 0)
        return 2;
    if (fork() == 0) {
        pthread_mutex_lock(&shared->alive);
        close(locked[1]);
        return fill_and_crash(strtoull(argv[1], NULL, 10) << 20);
    }
    close(locked[1]);
    if (read(locked[0], &(char){0}, 1) != 0)
        return 2;
    pthread_mutex_lock(&shared->alive);
    printf("%f\n", now() - shared->crashed_at);
    wait(NULL);
}
