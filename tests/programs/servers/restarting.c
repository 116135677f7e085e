// Four workers fault at once, and the handler of each runs another program. They all try a missing
// one first, and meet, so that each has begun to exec before any is done.
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS = 4 };

static pthread_barrier_t *meeting;
int worker;

static void start_afresh(int signal)
{
    execl("/absent", "absent", NULL);
    pthread_barrier_wait(meeting);
    execl("/bin/true", "true", NULL);
}

int main(void)
{
    meeting = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_barrierattr_t kind;
    pthread_barrierattr_init(&kind);
    pthread_barrierattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(meeting, &kind, WORKERS);
    signal(SIGSEGV, start_afresh);
    for (worker = 0; worker < WORKERS; worker++)
        if (fork() == 0)
            return *(volatile int *)0;
    while (wait(NULL) > 0) {
    }
}
