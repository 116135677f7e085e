// Crashes holding 256 MiB, of which one page in 256 is in use.
#include <stdlib.h>

int *volatile target;

int main(void)
{
    enum { SIZE = 256 << 20, STRIDE = 1 << 20 };
    volatile char *heap = malloc(SIZE);
    for (int i = 0; heap && i < SIZE; i += STRIDE)
        heap[i] = 1;
    return *target;
}
