// A signal handler clears what a busy loop uses, at a moment that no two runs share.
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

static long cells[64];
static long *volatile current = cells;
static int ticks;

static void tick(int signal)
{
    if (++ticks == 5)
        current = NULL; // origin
}

int main(void)
{
    signal(SIGALRM, tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL);
    for (unsigned long i = 0;; i++)
        current[i % 64] += (long)i;
}
