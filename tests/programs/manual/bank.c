// Two threads take two locks in opposite orders. Neither sleeps before the deadlock.
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER, ledger = PTHREAD_MUTEX_INITIALIZER;
static atomic_int arrived;

static void meet(void)
{
    for (arrived++; arrived < 2;)
        sched_yield();
}

static void *audit(void *unused)
{
    pthread_mutex_lock(&ledger);
    meet();
    pthread_mutex_lock(&accounts);
    return NULL;
}

static void transfer(int amount)
{
    pthread_mutex_lock(&accounts);
    meet();
    pthread_mutex_lock(&ledger);
}

int main(void)
{
    pthread_t auditor;
    pthread_create(&auditor, NULL, audit, NULL);
    transfer(42);
}
