#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t names = PTHREAD_MUTEX_INITIALIZER, cache = PTHREAD_MUTEX_INITIALIZER,
                       journal = PTHREAD_MUTEX_INITIALIZER;
static int renames, flushes, rotations;

static void *rename_file(void *unused)
{
    usleep(1000);
    pthread_mutex_lock(&names);
    pthread_mutex_lock(&cache);
    renames++;
    pthread_mutex_unlock(&cache);
    pthread_mutex_unlock(&names);
    return unused;
}

static void *flush_cache(void *unused)
{
    usleep(5000);
    pthread_mutex_lock(&cache);
    pthread_mutex_lock(&journal);
    flushes++;
    pthread_mutex_unlock(&journal);
    pthread_mutex_unlock(&cache);
    return unused;
}

static void *rotate_log(void *unused)
{
    usleep(9000);
    pthread_mutex_lock(&journal);
    pthread_mutex_lock(&names);
    rotations++;
    pthread_mutex_unlock(&names);
    pthread_mutex_unlock(&journal);
    return unused;
}

int main(void)
{
    void *(*const jobs[])(void *) = {rename_file, flush_cache, rotate_log};
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, jobs[i], NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    return renames + flushes + rotations != 3;
}
