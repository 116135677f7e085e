// Ways to die that have the C library's frames above or below the program's own.
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(int count)
{
    assert(count > 0);
}

static void tidy(void)
{
    *(volatile int *)0 = 1;
}

static void *work(void *counter)
{
    ++*(int *)counter;
    return NULL;
}

static int compare(const void *a, const void *b)
{
    qsort((int[]){2, 1}, 2, sizeof(int), compare);
    return 0;
}

int main(int argc, char **argv)
{
    pthread_t worker;
    if (strcmp(argv[1], "assert") == 0)
        check(0);
    if (strcmp(argv[1], "printf") == 0)
        fprintf(stderr, "%d %s\n", argc, (char *)16);
    if (strcmp(argv[1], "recurse") == 0)
        compare(NULL, NULL);
    if (strcmp(argv[1], "exit") == 0)
        atexit(tidy);
    if (strcmp(argv[1], "thread") == 0 && pthread_create(&worker, NULL, work, NULL) == 0)
        pthread_join(worker, NULL);
    return 0;
}
