// Ways for threads to wait. With a second argument each has its innocent twin, which could go on.
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

struct account {
    long balance;
    pthread_mutex_t lock;
};
struct {
    const char *name;
    struct account accounts[2];
} bank;

static pthread_mutex_t state = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t config = PTHREAD_RWLOCK_INITIALIZER;
static pthread_once_t setup = PTHREAD_ONCE_INIT;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t both;
static int innocent;

KEPT static void rest(void)
{
    for (;;)
        sleep(1000);
}

static void meet(void)
{
    pthread_barrier_wait(&both);
}

static pthread_t start(void *(*routine)(void *), void *argument)
{
    pthread_t thread;
    pthread_create(&thread, NULL, routine, argument);
    return thread;
}

static const struct timespec *much_later(void)
{
    static struct timespec when;
    when.tv_sec = time(NULL) + 10000;
    return &when;
}

// The twin's wait would time out.
static void take(pthread_mutex_t *mutex)
{
    if (innocent)
        pthread_mutex_timedlock(mutex, much_later());
    else
        pthread_mutex_lock(mutex);
}

KEPT static void *pay_back(void *unused)
{
    pthread_mutex_lock(&bank.accounts[1].lock);
    meet();
    take(&bank.accounts[0].lock);
    return unused;
}

KEPT static void members(void)
{
    pthread_mutex_lock(&bank.accounts[0].lock);
    start(pay_back, NULL);
    meet();
    pthread_mutex_lock(&bank.accounts[1].lock);
    rest();
}

KEPT static void twice(void)
{
    pthread_mutex_lock(&state);
    take(&state);
    rest();
}

KEPT static void *write_config(void *unused)
{
    pthread_rwlock_wrlock(&config);
    meet();
    take(&state);
    return unused;
}

KEPT static void reader(void)
{
    pthread_mutex_lock(&state);
    start(write_config, NULL);
    meet();
    pthread_rwlock_rdlock(&config);
    rest();
}

KEPT static void writer(void)
{
    pthread_mutex_lock(&state);
    start(write_config, NULL);
    meet();
    pthread_rwlock_wrlock(&config);
    rest();
}

KEPT static void *read_config(void *unused)
{
    pthread_rwlock_rdlock(&config);
    meet();
    rest();
    return unused;
}

KEPT static void upgrade(void)
{
    if (innocent) {
        start(read_config, NULL);
        meet();
    } else {
        pthread_rwlock_rdlock(&config);
    }
    pthread_rwlock_wrlock(&config);
    rest();
}

KEPT static void *use_state(void *unused)
{
    pthread_mutex_lock(&state);
    return unused;
}

KEPT static void join(void)
{
    pthread_mutex_lock(&state);
    if (innocent)
        pthread_timedjoin_np(start(use_state, NULL), NULL, much_later());
    else
        pthread_join(start(use_state, NULL), NULL);
    rest();
}

KEPT static void set_up(void)
{
    meet();
    take(&state);
    rest();
}

KEPT static void *call_set_up(void *unused)
{
    pthread_once(&setup, set_up);
    return unused;
}

KEPT static void once(void)
{
    pthread_mutex_lock(&state);
    start(call_set_up, NULL);
    meet();
    pthread_once(&setup, set_up);
    rest();
}

KEPT static void *hold_state(void *stays)
{
    pthread_mutex_lock(&state);
    meet();
    if (stays)
        rest();
    return NULL;
}

KEPT static void ended(void)
{
    pthread_t holder = start(hold_state, innocent ? &innocent : NULL);
    meet();
    if (!innocent)
        pthread_join(holder, NULL);
    pthread_mutex_lock(&state);
    rest();
}

// The twin's child has a holder of its own.
KEPT static void forked(void)
{
    if (!innocent) {
        start(hold_state, &innocent);
        meet();
    }
    if (fork())
        wait(NULL), exit(0);
    if (innocent) {
        start(hold_state, &innocent);
        meet();
    }
    pthread_mutex_lock(&state);
    rest();
}

// The child's first thread has inherited the lock, and could unlock it.
KEPT static void inherited(void)
{
    pthread_mutex_lock(&state);
    if (fork())
        wait(NULL), exit(0);
    start(use_state, NULL);
    rest();
}

KEPT static void *print_state(void *unused)
{
    flockfile(stdout);
    meet();
    take(&state);
    return unused;
}

KEPT static void stream(void)
{
    pthread_mutex_lock(&state);
    start(print_state, NULL);
    meet();
    puts("never");
    rest();
}

#ifdef __GLIBC__
static void *volatile kept;

static void allocate(int signal)
{
    kept = malloc(100000);
}

// malloc_stats writes to stderr while it has the allocator's lock.
static ssize_t write_and_signal(void *cookie, const char *bytes, size_t size)
{
    if (!innocent)
        raise(SIGUSR1);
    rest();
    return 0;
}

static void *do_nothing(void *unused)
{
    return unused;
}

KEPT static void handler(void)
{
    pthread_join(start(do_nothing, NULL), NULL); // so that the allocator takes its lock
    signal(SIGUSR1, allocate);
    stderr = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_and_signal});
    setbuf(stderr, NULL);
    malloc_stats();
}
#else
#define handler rest
#endif

static void raise_again(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

// Here the second argument only has the wait made again after the handler.
KEPT static void watched(void)
{
    sigaction(SIGABRT,
              &(struct sigaction){.sa_handler = raise_again,
                                  .sa_flags = SA_NODEFER | (innocent ? SA_RESTART : 0)},
              NULL);
    innocent = 0;
    members();
}

KEPT static void *await_work(void *unused)
{
    pthread_mutex_lock(&state);
    if (innocent)
        pthread_cond_timedwait(&has_work, &state, much_later());
    else
        pthread_cond_wait(&has_work, &state);
    return unused;
}

KEPT static void unsignalled(void)
{
    pthread_join(start(await_work, NULL), NULL);
    rest();
}

KEPT static void *drain(void *unused)
{
    static volatile int in_flight = 1;
    while (in_flight)
        if (innocent)
            usleep(1000);
    return unused;
}

KEPT static void spin(void)
{
    int ends[2];
    char byte;
    pipe(ends);
    start(drain, NULL);
    read(ends[0], &byte, 1);
    rest();
}

// Two threads that keep taking two locks in one order.
KEPT static void *contend(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&state);
        pthread_rwlock_wrlock(&config);
        pthread_rwlock_unlock(&config);
        pthread_mutex_unlock(&state);
        pthread_rwlock_rdlock(&config);
        pthread_rwlock_unlock(&config);
    }
    return unused;
}

KEPT static void busy(void)
{
    start(contend, NULL);
    contend(NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*wait)(void);
    } ways[] = {
        {"members", members},
        {"twice", twice},
        {"reader", reader},
        {"writer", writer},
        {"upgrade", upgrade},
        {"join", join},
        {"once", once},
        {"ended", ended},
        {"forked", forked},
        {"stream", stream},
        {"unsignalled", unsignalled},
        {"spin", spin},
        {"busy", busy},
        {"handler", handler},
        {"watched", watched},
        {"inherited", inherited},
    };
    innocent = argc > 2;
    pthread_barrier_init(&both, NULL, 2);
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        if (strcmp(argv[1], ways[i].name) == 0)
            ways[i].wait();
    return 1;
}
