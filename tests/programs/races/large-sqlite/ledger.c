#include <pthread.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct cached {
    sqlite3_stmt *statement;
    long uses;
};
static sqlite3 *db;
static struct cached *volatile counting;

__attribute__((noinline)) static int count_rows(void)
{
    if (!counting)
        return 0;
    counting->uses++;
    return sqlite3_column_count(counting->statement);
}

__attribute__((noinline)) static void trim_cache(void)
{
    struct cached *old = counting;
    counting = NULL;
    sqlite3_finalize(old->statement);
    free(old);
}

static void work(int rounds)
{
    for (int i = 0; i < rounds; i++)
        sqlite3_exec(db, "insert into t values (random(), hex(randomblob(9)));"
                         "select b, count(*) from t group by a % 7 order by 2", NULL, NULL, NULL);
}

static void *maintain(void *unused)
{
    work(10);
    usleep(6000);
    trim_cache();
    return unused;
}

int main(void)
{
    sqlite3_open(":memory:", &db);
    sqlite3_exec(db, "create table t (a, b); create index i on t (b)", NULL, NULL, NULL);
    counting = calloc(1, sizeof *counting);
    sqlite3_prepare_v2(db, "select count(*) from t", -1, &counting->statement, NULL);
    pthread_t janitor;
    pthread_create(&janitor, NULL, maintain, NULL);
    int columns = 0;
    for (int i = 0; i < 3; i++) {
        work(3);
        columns += count_rows();
    }
    pthread_join(janitor, NULL);
    printf("%d\n", columns);
}
