#include <stdlib.h>

struct table {
    long *volatile cells;
    int count;
};
static struct table table;

void table_reset(int count)
{
    long *old = table.cells;
    table.cells = NULL;
    free(old);
    table.cells = calloc(count, sizeof *old);
    table.count = count;
}

long table_sum(void)
{
    long sum = 0;
    for (int i = 0; i < table.count; i++)
        sum += table.cells[i];
    return sum;
}
