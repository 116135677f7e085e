#include <limits.h>
#include <stdlib.h>

static int read_past(const int *cells)
{
    return cells[4];
}

static int read_before(const int *cells)
{
    return cells[-1];
}

int main(int argc, char **argv)
{
    int *cells = calloc(4, sizeof *cells), most = INT_MAX - 1;
    int value = *argv[1] == 'p'   ? read_past(cells)
                : *argv[1] == 'b' ? read_before(cells)
                                  : most + argc;
    free(cells);
    return value == 1;
}
