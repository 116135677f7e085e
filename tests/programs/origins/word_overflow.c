// A loop of whole words runs past an array, onto the pointer after it.
#include <stdio.h>
#include <stdlib.h>

struct series {
    int count;
    long points[8];
    const char *label;
};

__attribute__((noinline)) int show(const struct series *series)
{
    return puts(series->label);
}

__attribute__((noinline)) void append_all(struct series *series, const long *points, int count)
{
    for (int i = 0; i < count; i++)
        series->points[series->count++] = points[i]; // origin
}

int main(int argc, char **argv)
{
    long readings[16];
    for (int i = 0; i < 16; i++)
        readings[i] = 70000 + i * argc * 13;
    struct series *series = calloc(1, sizeof *series);
    series->label = "pressure";
    append_all(series, readings, 5 + argc);
    append_all(series, readings + 8, 2 + argc);
    return show(series) < 0;
}
