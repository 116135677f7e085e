// -DLIBRARY, or a program that runs a command between two calls of it.
#include <stdio.h>
#include <stdlib.h>

#ifdef LIBRARY
#ifdef LARGER
const char padding[40000] = "x";
#endif
int show(const int *rate)
{
    return printf("rate %d\n", *rate) + 1;
}
#else
int show(const int *rate);

int main(int argc, char **argv)
{
    show(&argc);
    if (system(argv[1]) == 0)
        show(argc > 2 ? NULL : &argc);
}
#endif
