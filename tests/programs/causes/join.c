// Main joins a thread. Given an argument, it holds a mutex that the thread wants.
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *work(void *unused)
{
    pthread_mutex_lock(&lock);
    pause();
    return unused;
}

int main(int count, char **arguments)
{
    pthread_t thread;
    if (count > 1)
        pthread_mutex_lock(&lock);
    pthread_create(&thread, NULL, work, NULL);
    return pthread_join(thread, NULL);
}
