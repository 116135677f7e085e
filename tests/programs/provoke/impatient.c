// A correct program whose test gives up on its worker after a while, in the way that is named.
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t finished = PTHREAD_COND_INITIALIZER;
static atomic_int steps, done;

static void *work(void *unused)
{
    steps++;
    pthread_mutex_lock(&lock);
    done = 1;
    pthread_cond_signal(&finished);
    pthread_mutex_unlock(&lock);
    return unused;
}

static void wait_with_deadline(long milliseconds)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += milliseconds * 1000000;
    deadline.tv_sec += deadline.tv_nsec / 1000000000;
    deadline.tv_nsec %= 1000000000;
    pthread_mutex_lock(&lock);
    while (!done)
        if (pthread_cond_timedwait(&finished, &lock, &deadline) == ETIMEDOUT)
            abort();
    pthread_mutex_unlock(&lock);
}

static void poll_for(long milliseconds)
{
    for (long waited = 0; !done; waited += 10) {
        if (waited >= milliseconds)
            abort();
        usleep(10000);
    }
}

int main(int argc, char **argv)
{
    enum { PATIENCE = 300 }; // in milliseconds
    pthread_t worker;
    steps++;
    usleep(PATIENCE * 1000); // pauses last about as long as a whole run
    pthread_create(&worker, NULL, work, NULL);
    (strcmp(argv[1], "poll") == 0 ? poll_for : wait_with_deadline)(PATIENCE);
    pthread_join(worker, NULL);
    return steps != 2;
}
