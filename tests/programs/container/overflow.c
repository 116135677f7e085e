// Writes just past a block, which no allocator notices.
#include <stdlib.h>

int main(void)
{
    volatile char *block = malloc(16);
    volatile size_t end = 16;
    block[end] = 1;
    return 0;
}
