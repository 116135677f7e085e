#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static const int tables[] = {1, 2};
static const int *volatile primary = tables, *volatile backup = tables;

static void *reload_primary(void *unused)
{
    usleep(1000);
    primary = NULL;
    primary = &tables[1];
    return unused;
}

static void *reload_backup(void *unused)
{
    usleep(5000);
    backup = NULL;
    backup = &tables[1];
    return unused;
}

__attribute__((noinline)) static int query(void)
{
    const int *first = primary, *second = backup;
    return *(first ? first : second);
}

int main(void)
{
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, reload_primary, NULL);
    pthread_create(&threads[1], NULL, reload_backup, NULL);
    usleep(10000);
    printf("%d\n", query());
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}
