// A PostgreSQL function that crashes when its argument is NULL.
#include <postgres.h>

#include <fmgr.h>

PG_MODULE_MAGIC;
PG_FUNCTION_INFO_V1(initial_of);

Datum initial_of(PG_FUNCTION_ARGS)
{
    const char *name = PG_GETARG_CSTRING(0);
    PG_RETURN_INT32(name[0]);
}
