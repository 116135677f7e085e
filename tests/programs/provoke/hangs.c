// The flag is set outside the lock, so the one signal can come before the wait.
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static volatile int stop;

static void *work(void *unused)
{
    pthread_mutex_lock(&lock);
    while (!stop)
        pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
    return unused;
}

int main(void)
{
    pthread_t worker;
    pthread_create(&worker, NULL, work, NULL);
    usleep(20000);
#ifdef MENDED
    pthread_mutex_lock(&lock);
#endif
    stop = 1;
#ifdef MENDED
    pthread_mutex_unlock(&lock);
#endif
    pthread_cond_signal(&changed);
    return pthread_join(worker, NULL);
}
