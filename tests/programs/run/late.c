// A data race, in a program whose crash handler lets the culprit finish before the process dies.
// usage: late raise|return|cancel [large|barrier|probes]
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct config {
    int limit;
};
struct server {
    struct config *volatile config;
    char state[32];
};

static struct config fresh = {5};
static volatile int faulted, reloading, reloaded;
static const char *ending;
static pthread_t thread;
static sigjmp_buf back;
static char *page;

static void on_crash(int number)
{
    faulted = 1;
    while (!reloaded)
        usleep(1000);
    if (strcmp(ending, "cancel") == 0) {
        pthread_cancel(thread);
        pthread_join(thread, NULL);
    }
    signal(number, SIG_DFL);
    if (strcmp(ending, "return") != 0)
        raise(number);
}

static void unprotect(int number)
{
    mprotect(page, 4096, PROT_READ | PROT_WRITE);
}

static void jump_back(int number)
{
    siglongjmp(back, 1);
}

__attribute__((noinline)) static void reload_config(struct server *server)
{
    server->config = NULL;
    memcpy(server->state, "reloading", sizeof "reloading");
    __sync_synchronize();
    reloading = 1;
    while (!faulted)
        ;
    server->config = &fresh;
    memcpy(server->state, "ready", sizeof "ready");
}

static void *administer(void *server)
{
    reload_config(server);
    reloaded = 1;
    for (;;)
        pause();
}

__attribute__((noinline)) static int serve(struct server *server, const char *state)
{
    return server->config->limit + state[0];
}

static void fault_on_purpose(char *volatile where, void (*handler)(int))
{
    signal(SIGSEGV, handler);
    for (volatile int i = 0; i < 100; i++) {
        mprotect(page, 4096, PROT_NONE);
        if (!sigsetjmp(back, 1))
            *where = 1;
    }
}

int main(int argc, char **argv)
{
    const char *before = argc > 2 ? argv[2] : "";
    ending = argv[1];
    page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 1000 && strcmp(before, "large") == 0; i++)
        *(volatile char *)malloc(64 << 10) = 1;
    if (strcmp(before, "barrier") == 0)
        fault_on_purpose(page, unprotect);
    if (strcmp(before, "probes") == 0)
        fault_on_purpose(NULL, jump_back);

    struct server *server = calloc(1, sizeof *server);
    signal(SIGSEGV, on_crash);
    pthread_create(&thread, NULL, administer, server);
    while (!reloading)
        ;
    return serve(server, server->state);
}
