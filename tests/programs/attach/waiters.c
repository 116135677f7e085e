// A process to attach to. The first argument names what it does; it prints a line once it has
// begun.
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER, ledger = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold_one;

static void say_ready(void)
{
    puts("ready");
    fflush(stdout);
}

static void *rest(void *unused)
{
    for (;;)
        pause();
}

static void *audit(void *unused)
{
    pthread_mutex_lock(&ledger);
    pthread_barrier_wait(&both_hold_one);
    pthread_mutex_lock(&accounts);
    return NULL;
}

static void start(void *(*function)(void *))
{
    pthread_t thread;
    pthread_create(&thread, NULL, function, NULL);
}

static void hold_accounts(void)
{
    pthread_barrier_init(&both_hold_one, NULL, 2);
    start(audit);
    pthread_mutex_lock(&accounts);
    pthread_barrier_wait(&both_hold_one);
    say_ready();
}

static void transfer(int amount)
{
    hold_accounts();
    pthread_mutex_lock(&ledger);
}

static void *come_and_go(void *unused)
{
    pthread_detach(pthread_self());
    start(come_and_go);
    return NULL;
}

static int timeout = -1;

static int serve(const char *greeting)
{
    struct epoll_event event = {.events = EPOLLIN};
    int events = epoll_create1(0);
    epoll_ctl(events, EPOLL_CTL_ADD, STDIN_FILENO, &event);
    say_ready();
    puts(epoll_wait(events, &event, 1, timeout) < 0 ? strerror(errno) : greeting);
    return 0;
}

static int serve_deep_down(int depth, const char *greeting)
{
    volatile char ballast[64 << 10];
    ballast[0] = 0;
    return (depth ? serve_deep_down(depth - 1, greeting) : serve(greeting)) + ballast[0];
}

// The parent of a vfork is in a wait that no signal but SIGKILL interrupts.
static void wait_for_vfork(void)
{
    char byte;
    say_ready();
    if (vfork() == 0)
        _exit(read(STDIN_FILENO, &byte, 1) < 0); // NOLINT(clang-analyzer-unix.Vfork)
}

int main(int argc, char **argv)
{
    static char greeting[16] = "served";
    if (strcmp(argv[1], "deadlock") == 0) {
        transfer(42);
    } else if (strcmp(argv[1], "contended") == 0) {
        hold_accounts();
        rest(NULL);
    } else if (strcmp(argv[1], "main-exits") == 0) {
        start(rest);
        say_ready();
        pthread_exit(NULL);
    } else if (strcmp(argv[1], "vfork") == 0) {
        wait_for_vfork();
        return 0;
    } else if (strcmp(argv[1], "churn") == 0) {
        start(come_and_go);
    } else if (strcmp(argv[1], "deep") == 0) {
        return serve_deep_down(300, greeting);
    } else if (strcmp(argv[1], "timed") == 0) {
        timeout = 1000 * 1000;
    } else if (strcmp(argv[1], "many") == 0) {
        for (int i = 0; i < 200; i++)
            start(rest);
    }
    return serve(greeting);
}
