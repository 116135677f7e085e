// Two functions for SQLite: an aggregate that keeps a NULL, and one whose data is freed too soon.
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>

struct last {
    int rows;
    const unsigned char *text;
};

struct scale {
    const double *factors;
    char unit[700];
};

static void last_step(sqlite3_context *context, int count, sqlite3_value **values)
{
    struct last *last = sqlite3_aggregate_context(context, sizeof *last);
    last->text = sqlite3_value_text(values[0]); // origin: aggregate
    last->rows++;
}

static void last_final(sqlite3_context *context)
{
    struct last *last = sqlite3_aggregate_context(context, sizeof *last);
    sqlite3_result_int(context, last->rows + last->text[0]);
}

static void scaled(sqlite3_context *context, int count, sqlite3_value **values)
{
    const struct scale *scale = sqlite3_user_data(context);
    sqlite3_result_double(context, scale->factors[0] * sqlite3_value_double(values[0]));
}

__attribute__((noinline)) static int add_functions(sqlite3 *db)
{
    static const double factors[] = {2.54};
    struct scale *scale = malloc(sizeof *scale);
    *scale = (struct scale){factors, "cm"};
    sqlite3_create_function(db, "scaled", 1, SQLITE_UTF8, scale, scaled, NULL, NULL);
    free(scale); // origin: data
    return sqlite3_create_function(db, "last", 1, SQLITE_UTF8, NULL, NULL, last_step, last_final);
}

int main(int argc, char **argv)
{
    sqlite3 *db;
    sqlite3_open(":memory:", &db);
    add_functions(db);
    sqlite3_exec(db,
                 "CREATE TABLE t(id INTEGER PRIMARY KEY, name TEXT);"
                 "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)"
                 "INSERT INTO t SELECT i, nullif('n' || i, 'n15999') FROM n",
                 NULL, NULL, NULL);
    return sqlite3_exec(db, argv[1], NULL, NULL, NULL);
}
