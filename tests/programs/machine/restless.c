// A process that will not hold still. It says "ready", and then, by its first argument:
//   exec N    starts N threads, the last of which execs this program again, for ever
//   storm N   forks N children at once, each of which forks another; one of those crashes
//   spread    forks for ever, and keeps about a hundred children alive
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHILDREN_AT_ONCE = 100 };

static void *rest(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void *start_again(void *argv)
{
    usleep((unsigned)rand() % 2000);
    execv("/proc/self/exe", argv);
    abort();
}

static void exec_for_ever(int threads, char **argv)
{
    pthread_t thread;
    srand((unsigned)(size_t)&thread >> 4);
    for (int i = 1; i < threads; i++)
        pthread_create(&thread, NULL, rest, NULL);
    pthread_create(&thread, NULL, start_again, argv);
    rest(NULL);
}

static void crash_in_the_crowd(int *nowhere)
{
    *nowhere = 1;
}

static void storm(int children)
{
    for (int i = 0; i < children; i++) {
        if (fork() != 0)
            continue;
        if (fork() == 0 && i == children / 2)
            crash_in_the_crowd(NULL);
        wait(NULL);
        _exit(0);
    }
    while (wait(NULL) > 0) {
    }
}

static void spread(void)
{
    for (int children = 0;;) {
        int pid = fork();
        if (pid == 0) {
            usleep(200000);
            _exit(0);
        }
        children += pid > 0;
        if (pid < 0 || children == CHILDREN_AT_ONCE)
            children -= wait(NULL) > 0;
    }
}

int main(int argc, char **argv)
{
    if (!getenv("IS_READY")) {
        puts("ready");
        fflush(stdout);
        setenv("IS_READY", "1", 1);
    }
    int count = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
    if (strcmp(argv[1], "exec") == 0)
        exec_for_ever(count, argv);
    else if (strcmp(argv[1], "storm") == 0)
        storm(count);
    else
        spread();
    return 0;
}
