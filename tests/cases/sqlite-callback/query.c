#include <sqlite3.h>
#include <stddef.h>

volatile int calls;
int *volatile target;

__attribute__((noipa)) void store(int n)
{
    *target = n; //@ store n=42
}

static void sql_store(sqlite3_context *context, int argc, sqlite3_value **argv)
{
    store(sqlite3_value_int(argv[argc - 1])); //@ sql_store
    sqlite3_result_null(context);
}

int main(void)
{
    sqlite3 *db;
    sqlite3_open(":memory:", &db);
    sqlite3_create_function(db, "store", 1, SQLITE_UTF8, NULL, sql_store, NULL, NULL);
    sqlite3_exec(db, "SELECT store(6 * 7)", NULL, NULL, NULL); //@ main
    return calls;
}
