// Preloaded into a healthy program, it frees a global after $FUSE microseconds, so that the heap is
// walked in whatever state it then has. It does so from a thread, or with $BY_SIGNAL from a
// handler.
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

static char decoy[64] __attribute__((aligned(16)));
static char *volatile inside_decoy = decoy + 33;
static long fuse;

static void strike(int unused)
{
    free(inside_decoy);
    _exit(1);
}

static void *wait_and_strike(void *unused)
{
    usleep(fuse);
    strike(0);
    return unused;
}

__attribute__((constructor)) static void light(void)
{
    const char *given = getenv("FUSE");
    fuse = given ? strtol(given, NULL, 10) : 1;
    if (getenv("BY_SIGNAL")) {
        signal(SIGALRM, strike);
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, fuse}}, NULL);
    } else {
        pthread_create(&(pthread_t){0}, NULL, wait_and_strike, NULL);
    }
}
