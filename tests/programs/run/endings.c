// Endings that are easy to misjudge. The first argument names one.
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static int *volatile nowhere = (int *)16;
static char *page;
static sigjmp_buf back;
static sem_t started;

__attribute__((noinline)) static void store(int *where, int value)
{
    *(volatile int *)where = value;
}

static void handle(void (*handler)(int))
{
    static char stack[32 << 10];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
}

static void unprotect(int signal)
{
    mprotect(page, 4096, PROT_READ | PROT_WRITE);
}

static void jump_back(int signal)
{
    siglongjmp(back, 1);
}

static void chatter_and_exit(int signal)
{
    for (int i = 0; i < 5000; i++)
        getppid();
    _exit(3);
}

static void hang(int signal)
{
    for (;;)
        pause();
}

static void *fault_for_ever(void *unused)
{
    for (;;) {
        mprotect(page, 4096, PROT_NONE);
        store((int *)page, 1);
        sem_post(&started);
    }
}

// Each fault has the very same registers, yet the program gets on.
static int same_fault(void)
{
    static volatile int left = 1500;
    handle(unprotect);
    while (left-- > 0) {
        mprotect(page, 4096, PROT_NONE);
        store((int *)page, 1);
    }
    return 0;
}

static int exit_during_barrier(void)
{
    pthread_t thread;
    handle(unprotect);
    sem_init(&started, 0, 0);
    pthread_create(&thread, NULL, fault_for_ever, NULL);
    for (int i = 0; i < 20; i++)
        sem_wait(&started);
    return 1;
}

static void mend_slowly(int signal)
{
    sem_post(&started);
    hang(signal);
}

static void *touch_page(void *unused)
{
    store((int *)page, 1);
    return NULL;
}

static int exit_during_first_mend(void)
{
    pthread_t thread;
    handle(mend_slowly);
    sem_init(&started, 0, 0);
    pthread_create(&thread, NULL, touch_page, NULL);
    sem_wait(&started);
    return 0;
}

static int ends[2];
static char block[1 << 20];

static void *write_block(void *unused)
{
    long written = write(ends[1], block, sizeof block);
    close(ends[1]);
    return (void *)written;
}

// Another thread is part of the way through a write when this one faults.
static int fault_beside_write(void)
{
    pthread_t thread;
    void *written;
    char part[4096];
    handle(unprotect);
    pipe(ends);
    pthread_create(&thread, NULL, write_block, NULL);
    read(ends[0], part, 1);
    store((int *)page, 1);
    while (read(ends[0], part, sizeof part) > 0)
        ;
    pthread_join(thread, &written);
    return written != (void *)sizeof block;
}

static int probe_then_abort(void)
{
    handle(jump_back);
    if (!sigsetjmp(back, 1))
        store(nowhere, 1);
    abort();
}

static int jump_then_raise(void)
{
    handle(jump_back);
    if (!sigsetjmp(back, 1))
        store(nowhere, 42);
    signal(SIGSEGV, SIG_DFL);
    return raise(SIGSEGV);
}

static int long_handler(void)
{
    handle(chatter_and_exit);
    store(nowhere, 42);
    return 0;
}

static int hanging_handler(void)
{
    handle(hang);
    store(nowhere, 42);
    return 0;
}

static int echo_child(void)
{
    int status;
    if (fork() == 0)
        store(nowhere, 42);
    wait(&status);
    return raise(WTERMSIG(status));
}

static void *exec_true(void *unused)
{
    execl("/bin/true", "true", NULL);
    return NULL;
}

static int exec_from_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, exec_true, NULL);
    hang(0);
    return 1;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(void);
    } endings[] = {
        {"same-fault", same_fault},
        {"exit-during-barrier", exit_during_barrier},
        {"exit-during-first-mend", exit_during_first_mend},
        {"fault-beside-write", fault_beside_write},
        {"probe-then-abort", probe_then_abort},
        {"jump-then-raise", jump_then_raise},
        {"long-handler", long_handler},
        {"hanging-handler", hanging_handler},
        {"echo-child", echo_child},
        {"exec-from-thread", exec_from_thread},
    };
    page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++)
        if (strcmp(argv[1], endings[i].name) == 0)
            return endings[i].run();
    return 2;
}
