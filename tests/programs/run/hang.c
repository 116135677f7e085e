// A test that deadlocks, and its runner, which then sends it the signal that the argument gives.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold_one;
static int stuck[2];

static void lock_both(pthread_mutex_t *own, pthread_mutex_t *other)
{
    pthread_mutex_lock(own);
    pthread_barrier_wait(&both_hold_one);
    int tid = gettid();
    write(stuck[1], &tid, sizeof tid);
    pthread_mutex_lock(other);
}

static void *work(void *unused)
{
    lock_both(&second, &first);
    return NULL;
}

static void await_sleep(int tid)
{
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", tid);
    while (state != 'S') {
        FILE *file = fopen(path, "r");
        fscanf(file, "%*s %*s %c", &state);
        fclose(file);
    }
}

int main(int argc, char **argv)
{
    pipe(stuck);
    int test = fork();
    if (test == 0) {
        pthread_t thread;
        pthread_barrier_init(&both_hold_one, NULL, 2);
        pthread_create(&thread, NULL, work, NULL);
        lock_both(&first, &second);
    }
    for (int i = 0, tid; i < 2 && read(stuck[0], &tid, sizeof tid) > 0; i++)
        await_sleep(tid);
    kill(test, (int)strtol(argv[1], NULL, 10));
    wait(NULL);
    return 1;
}
