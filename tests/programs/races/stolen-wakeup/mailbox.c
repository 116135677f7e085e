#include <assert.h>
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t filled = PTHREAD_COND_INITIALIZER;
static int letters;

static void post(void)
{
    pthread_mutex_lock(&lock);
    letters++;
    pthread_mutex_unlock(&lock);
    pthread_cond_signal(&filled);
}

static void *take(void *delay)
{
    usleep((long)delay);
    pthread_mutex_lock(&lock);
    if (letters == 0)
        pthread_cond_wait(&filled, &lock);
    assert(letters > 0);
    letters--;
    pthread_mutex_unlock(&lock);
    return NULL;
}

int main(void)
{
    pthread_t early, late;
    pthread_create(&early, NULL, take, (void *)100);
    pthread_create(&late, NULL, take, (void *)12000);
    usleep(4000);
    post();
    usleep(14000);
    post();
    pthread_join(early, NULL);
    pthread_join(late, NULL);
}
